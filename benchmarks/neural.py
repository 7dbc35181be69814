"""Optional peers: spaCy's NER from scratch, and a fine-tuned DistilBERT. Install spacy, or torch and transformers."""

import math
import random
from importlib.util import find_spec
from itertools import batched

lazy import spacy
lazy import torch
lazy from spacy.tokens import Doc
lazy from spacy.training import Example
lazy from transformers import AutoModelForTokenClassification, AutoTokenizer

from benchmarks.crfsuite import TOKEN_PATTERN, decode_bio_tags, encode_bio_tags, find_token_offsets
from benchmarks.measurement import (
    build_argument_parser,
    compute_span_f1,
    find_corpora,
    print_header,
    print_row,
    read_splits,
    time_call,
)
from hmmie import Extractor

BATCH_SIZE = 8
ENCODER_NAME = "distilbert/distilbert-base-uncased"
ENCODER_LEARNING_RATE = 1e-4
#: The encoder reads a document in windows of this many tokens.
WINDOW_TOKENS = 150


def train_hmmie(documents):
    """Train with default options, and return a function from texts to their spans."""
    extractor = Extractor.train(documents)
    return lambda texts: list(map(list, extractor.extract_many(texts, jobs=1)))


def train_spacy(documents, epoch_count=15):
    """Train spaCy's NER from scratch, and return a function from texts to their spans."""
    spacy.util.fix_random_seed(0)
    pipeline = spacy.blank("xx")
    recognizer = pipeline.add_pipe("ner")

    def build_doc(text, tags=None):
        return Doc(pipeline.vocab, TOKEN_PATTERN.findall(text), ents=tags)

    examples = []
    for document in documents:
        gold_tags = encode_bio_tags(find_token_offsets(document.text), document.spans)
        examples.append(Example(build_doc(document.text), build_doc(document.text, gold_tags)))
    optimizer = pipeline.initialize(lambda: examples)
    for _ in range(epoch_count):
        random.shuffle(examples)
        for batch in spacy.util.minibatch(examples, BATCH_SIZE):
            pipeline.update(batch, sgd=optimizer, drop=0.1)

    def extract_spans(texts):
        spans = []
        for text, doc in zip(texts, recognizer.pipe(map(build_doc, texts)), strict=True):
            tags = [f"{token.ent_iob_}-{token.ent_type_}" if token.ent_type_ else "O" for token in doc]
            spans.append(decode_bio_tags(find_token_offsets(text), tags))
        return spans

    return extract_spans


def split_windows(items):
    """Return `items` in consecutive lists of at most `WINDOW_TOKENS`."""
    return list(map(list, batched(items, WINDOW_TOKENS, strict=False)))


def compute_word_logits(model, tokenizer, windows):
    """Return the logits at the first subword of each word of `windows`, shape (word_count, tag_count)."""
    encoding = tokenizer(windows, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt")
    logits = model(encoding["input_ids"], encoding["attention_mask"]).logits
    window_logits = []
    for window_index, words in enumerate(windows):
        subword_ranges = (encoding.word_to_tokens(window_index, word_index) for word_index in range(len(words)))
        first_subwords = [subword_range.start if subword_range else 0 for subword_range in subword_ranges]
        window_logits.append(logits[window_index, first_subwords])
    return torch.cat(window_logits)


def train_distilbert(documents, epoch_count=6):
    """Fine-tune `ENCODER_NAME` for token classification, and return a function from texts to their spans."""
    torch.manual_seed(0)
    generator = random.Random(0)
    labels = {span.label for document in documents for span in document.spans}
    tag_names = ["O", *sorted(f"{prefix}-{label}" for label in labels for prefix in "BI")]
    tokenizer = AutoTokenizer.from_pretrained(ENCODER_NAME)
    model = AutoModelForTokenClassification.from_pretrained(ENCODER_NAME, num_labels=len(tag_names))

    examples = []
    for document in documents:
        gold_tags = encode_bio_tags(find_token_offsets(document.text), document.spans)
        examples += zip(split_windows(TOKEN_PATTERN.findall(document.text)), split_windows(gold_tags), strict=True)
    optimizer = torch.optim.AdamW(model.train().parameters(), ENCODER_LEARNING_RATE)
    step_count = epoch_count * math.ceil(len(examples) / BATCH_SIZE)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, ENCODER_LEARNING_RATE, step_count, pct_start=0.1, anneal_strategy="linear"
    )
    for _ in range(epoch_count):
        generator.shuffle(examples)
        for batch in batched(examples, BATCH_SIZE, strict=False):
            targets = torch.tensor([tag_names.index(tag) for _, window_tags in batch for tag in window_tags])
            logits = compute_word_logits(model, tokenizer, [words for words, _ in batch])
            torch.nn.functional.cross_entropy(logits, targets).backward()
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
    model.eval()

    @torch.inference_mode()
    def extract_spans(texts):
        spans = []
        for text in texts:
            tag_ids = compute_word_logits(model, tokenizer, split_windows(TOKEN_PATTERN.findall(text))).argmax(1)
            spans.append(decode_bio_tags(find_token_offsets(text), [tag_names[tag_id] for tag_id in tag_ids]))
        return spans

    return extract_spans


def main():
    parser = build_argument_parser(__doc__)
    parser.add_argument("names", nargs="*", help="the corpora to run; by default all")
    arguments = parser.parse_args()
    trainer_by_package = {"hmmie": train_hmmie, "spacy": train_spacy, "transformers": train_distilbert}
    print_header("Corpus", "Tool", "F1", "Training, s", "kB/s")
    for corpus_name, corpus_directory in find_corpora(arguments.data).items():
        if arguments.names and corpus_name not in arguments.names:
            continue
        train_documents, dev_documents = read_splits(corpus_directory)
        texts = [document.text for document in dev_documents]
        kilobytes = sum(len(text.encode()) for text in texts) / 1e3
        for package in filter(find_spec, trainer_by_package):
            training_seconds, extract_spans = time_call(trainer_by_package[package], train_documents)
            extract_spans(texts[:1])  # Warms up.
            seconds, predicted_spans = time_call(extract_spans, texts)
            f1_score = compute_span_f1(dev_documents, predicted_spans)
            print_row(corpus_name, package, f1_score, training_seconds, kilobytes / seconds)


if __name__ == "__main__":
    main()
