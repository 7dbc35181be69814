-- hmmie's tables in SQLite. records and items also get columns for each field.

CREATE TABLE documents (
    id INTEGER NOT NULL,
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    text_hash TEXT NOT NULL,
    content_hash TEXT NOT NULL,
    timestamp TEXT,
    metadata JSON,
    stored_at TEXT NOT NULL,
    text TEXT NOT NULL,
    layout BLOB,
    PRIMARY KEY (id)
);

CREATE UNIQUE INDEX documents_by_name ON documents (source, name, content_hash);

CREATE INDEX documents_by_text ON documents (text_hash);

CREATE TABLE extractors (
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    model_id INTEGER,
    model_file BLOB,
    view_prefix TEXT,
    PRIMARY KEY (id),
    UNIQUE (name)
);

CREATE TABLE models (
    id INTEGER NOT NULL,
    extractor_id INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    labels JSON NOT NULL,
    created_at TEXT NOT NULL,
    path TEXT,
    document_count INTEGER,
    is_retrained BOOLEAN,
    model_file BLOB,
    PRIMARY KEY (id)
);

CREATE TABLE fields (
    id INTEGER NOT NULL,
    extractor_id INTEGER NOT NULL,
    label TEXT NOT NULL,
    kind TEXT NOT NULL,
    column_name TEXT NOT NULL,
    settings JSON NOT NULL,
    PRIMARY KEY (id),
    UNIQUE (column_name)
);

CREATE TABLE extractions (
    document_id INTEGER NOT NULL,
    extractor_id INTEGER NOT NULL,
    model_id INTEGER NOT NULL,
    doubt DOUBLE NOT NULL,
    needs_review BOOLEAN NOT NULL,
    missed JSON NOT NULL,
    normalized TEXT,
    categories JSON,
    is_unfamiliar BOOLEAN,
    PRIMARY KEY (document_id, extractor_id)
)
 WITHOUT ROWID;

CREATE TABLE spans (
    document_id INTEGER NOT NULL,
    model_id INTEGER NOT NULL,
    start_offset INTEGER NOT NULL,
    end_offset INTEGER NOT NULL,
    label TEXT NOT NULL,
    text TEXT NOT NULL,
    value TEXT,
    confidence DOUBLE NOT NULL,
    reason TEXT,
    normalized TEXT,
    page INTEGER,
    box_left DOUBLE,
    box_top DOUBLE,
    box_right DOUBLE,
    box_bottom DOUBLE,
    PRIMARY KEY (document_id, model_id, start_offset, label)
)
 WITHOUT ROWID;

CREATE TABLE records (
    document_id INTEGER NOT NULL,
    model_id INTEGER,
    doubt DOUBLE NOT NULL,
    needs_review BOOLEAN NOT NULL,
    PRIMARY KEY (document_id)
);

CREATE INDEX records_by_doubt ON records (doubt, document_id);

CREATE TABLE items (
    document_id INTEGER NOT NULL,
    extractor_id INTEGER NOT NULL,
    ordinal INTEGER NOT NULL,
    model_id INTEGER,
    confidence DOUBLE NOT NULL,
    PRIMARY KEY (document_id, extractor_id, ordinal)
)
 WITHOUT ROWID;

CREATE TABLE corrections (
    id INTEGER NOT NULL,
    document_id INTEGER NOT NULL,
    text_hash TEXT NOT NULL,
    label TEXT NOT NULL,
    start_offset INTEGER,
    end_offset INTEGER,
    text TEXT,
    created_at TEXT NOT NULL,
    value TEXT,
    item_ordinal INTEGER,
    PRIMARY KEY (id)
);

CREATE INDEX corrections_by_document ON corrections (document_id);

CREATE INDEX corrections_by_text ON corrections (text_hash, label);

CREATE TABLE files (
    source TEXT NOT NULL,
    model_id INTEGER NOT NULL,
    stamp TEXT NOT NULL,
    documents BIGINT NOT NULL,
    is_pruned BOOLEAN,
    PRIMARY KEY (source, model_id)
)
 WITHOUT ROWID;

CREATE TABLE corrected_texts (
    text_hash TEXT NOT NULL,
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    timestamp TEXT,
    text TEXT NOT NULL,
    layout BLOB,
    PRIMARY KEY (text_hash)
);

CREATE TABLE runs (
    id INTEGER NOT NULL,
    extractor_id INTEGER NOT NULL,
    model_id INTEGER,
    started_at TEXT NOT NULL,
    finished_at TEXT,
    status TEXT NOT NULL,
    inputs JSON NOT NULL,
    counts JSON,
    drift JSON,
    error TEXT,
    PRIMARY KEY (id)
);

CREATE TABLE failures (
    id INTEGER NOT NULL,
    run_id INTEGER NOT NULL,
    source TEXT NOT NULL,
    content_hash TEXT,
    message TEXT NOT NULL,
    is_known BOOLEAN NOT NULL,
    PRIMARY KEY (id)
);

CREATE INDEX failures_by_source ON failures (source, run_id);
