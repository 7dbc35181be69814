-- Each document with its fields.
SELECT documents.source, documents.name, records.*
FROM documents JOIN records ON records.document_id = documents.id;

-- The records that need review, in descending order of error probability.
SELECT documents.name, records.doubt
FROM documents JOIN records ON records.document_id = documents.id
WHERE records.needs_review ORDER BY records.doubt DESC LIMIT 50;

-- The document count and mean confidence of each field.
SELECT label, count(DISTINCT document_id) AS documents, avg(confidence) AS confidence
FROM spans GROUP BY label ORDER BY label;

-- Mentions whose value could not be parsed, by reason.
SELECT label, reason, count(*) AS mentions, min(text) AS example
FROM spans WHERE reason IS NOT NULL GROUP BY label, reason ORDER BY mentions DESC;

-- Documents whose results come from an earlier model.
SELECT extractors.name, count(*) AS documents
FROM extractions JOIN extractors ON extractors.id = extractions.extractor_id
WHERE extractions.model_id <> extractors.model_id GROUP BY extractors.name;

-- An input column from the metadata, for joining the results to the source table.
SELECT documents.metadata ->> 'sender' AS sender, records.*
FROM documents JOIN records ON records.document_id = documents.id;
