"""Build hmmie/features/general.classes, the bundled classes of English words and Chinese characters.

Public pretrained models embed each word without context, and k-means clusters the vectors. Only the class ids are
stored. It needs torch, transformers and scikit-learn, and takes about 15 minutes on two cores:

    python scripts/build_word_classes.py CACHE_DIRECTORY
"""

import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex
import torch
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from transformers import AutoModel, AutoTokenizer
from wordfreq import top_n_list

from hmmie.core.model_file import save_model
from hmmie.features.tokenizer import tokenize
from hmmie.features.word_classes import GENERAL_CLASSES_PATH, WordClasses
from hmmie.features.word_features import WORD_TEMPLATE, compute_token_word_features


class Embedding(NamedTuple):
    """A pretrained model, the number of its encoder layers to run, and the casing of the words that it receives."""

    model_name: str
    layer_count: int
    convert_case: Callable[[str], str]


class Clustering(NamedTuple):
    """The keys of the `EMBEDDINGS` to concatenate, the number of classes per script, and the window radius."""

    embedding_names: list[str]
    class_count: int
    window_radius: int


EMBEDDINGS = {
    "input": Embedding("google-bert/bert-base-uncased", 0, str.lower),
    "meaning": Embedding("sentence-transformers/all-MiniLM-L6-v2", 6, str.lower),
    "name": Embedding("dslim/bert-base-NER", 12, str.title),
}
CLUSTERINGS = [
    Clustering(["input", "meaning", "name"], 64, window_radius=2),
    Clustering(["input"], 256, window_radius=0),
    Clustering(["meaning"], 1024, window_radius=0),
    Clustering(["input", "meaning"], 256, window_radius=1),
    Clustering(["name"], 16, window_radius=1),
    Clustering(["name"], 256, window_radius=0),
]
CHARACTER_MODEL_NAME = "google-bert/bert-base-multilingual-cased"
CASED_VOCABULARY_MODEL_NAME = "FacebookAI/roberta-base"

VOCABULARY_SIZE = 150_000
WORD_PATTERN = regex.compile(r"\p{Latin}{1,24}")
BATCH_SIZE = 256
#: A model with more layers embeds only the most frequent words and a sample of the others.
MAX_EXHAUSTIVE_LAYER_COUNT = 6
FREQUENT_WORD_COUNT = 30_000
RARE_WORD_SAMPLE_STRIDE = 12
#: PCA and k-means are fitted on this many of the most frequent words.
FIT_WORD_COUNT = 60_000
DIMENSION_COUNT = 128
#: Components are divided by this power of their variance. Full whitening would be 0.5.
WHITENING_EXPONENT = 0.25
#: In k-means, a word's weight is the inverse square root of its frequency rank plus this offset.
RANK_OFFSET = 1000.0
KMEANS_ITERATIONS = 30

#: Marks the start of a word in a byte-level BPE vocabulary.
BPE_WORD_PREFIX = "Ġ"
#: The token id that stands for a form that the vocabulary lacks.
MISSING_TOKEN_ID = 1e5
#: Bin edges for the base-2 logarithm of a word's lower-case token id divided by its title-case token id.
CAPITALIZATION_BIN_EDGES = [-3, -1.5, -0.3, 0.3, 1.5]
FREQUENCY_RANK_BIN_EDGES = [300, 2000, 8000, 25_000, 70_000]


@torch.inference_mode()
def embed_words(model_name, layer_count, words):
    """Return the mean subword vector of each word after `layer_count` layers, shape (len(words), hidden_size)."""
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    model = AutoModel.from_pretrained(model_name).eval()
    model.encoder.layer = model.encoder.layer[:layer_count]
    subword_ids = tokenizer(words)["input_ids"]
    lengths = np.array(list(map(len, subword_ids)))
    vectors = np.zeros((len(words), model.config.hidden_size), np.float32)
    # Batches of equal length need no padding.
    for length in np.unique(lengths):
        word_indices = np.flatnonzero(lengths == length)
        for batch_indices in np.array_split(word_indices, math.ceil(len(word_indices) / BATCH_SIZE)):
            input_ids = torch.tensor([subword_ids[index] for index in batch_indices])
            states = model(input_ids).last_hidden_state if layer_count else model.embeddings.word_embeddings(input_ids)
            # The first and last subwords are the model's special tokens.
            vectors[batch_indices] = states[:, 1:-1].float().mean(1).numpy()
    return vectors


def normalize_vectors(vectors):
    """Return the rows of `vectors` scaled to unit length."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def reduce_dimensions(vectors):
    """Return unit vectors of principal components, partly whitened so that no few of them dominate the distances."""
    pca = PCA(DIMENSION_COUNT, random_state=0).fit(vectors[:FIT_WORD_COUNT])
    components = pca.transform(vectors) / pca.explained_variance_**WHITENING_EXPONENT
    return normalize_vectors(components).astype(np.float32)


def compute_word_vectors(embedding, words, previous_vectors):
    """Return the reduced vectors of `words` under `embedding`.

    For a deep model, ridge regression predicts most rare words from `previous_vectors`, a list of other embeddings.
    """
    cased_words = list(map(embedding.convert_case, words))
    if embedding.layer_count <= MAX_EXHAUSTIVE_LAYER_COUNT:
        return reduce_dimensions(embed_words(embedding.model_name, embedding.layer_count, cased_words))
    sample_indices = np.r_[:FREQUENT_WORD_COUNT, FREQUENT_WORD_COUNT : len(words) : RARE_WORD_SAMPLE_STRIDE]
    sample_words = [cased_words[index] for index in sample_indices]
    sample_vectors = reduce_dimensions(embed_words(embedding.model_name, embedding.layer_count, sample_words))
    predictors = np.hstack(previous_vectors)
    vectors = Ridge().fit(predictors[sample_indices], sample_vectors).predict(predictors)
    vectors[sample_indices] = sample_vectors
    return normalize_vectors(vectors)


def load_word_vectors(words, cache_directory):
    """Return the vectors of `words` by embedding name, computing those that `cache_directory` does not have."""
    vectors_by_name = {}
    for name, embedding in EMBEDDINGS.items():
        cache_path = cache_directory / f"{name}.npy"
        if not cache_path.exists():
            np.save(cache_path, compute_word_vectors(embedding, words, list(vectors_by_name.values())))
        vectors_by_name[name] = np.load(cache_path)
    return vectors_by_name


def cluster_vectors(vectors, cluster_count):
    """Return the k-means cluster of each of `vectors`, giving more weight to earlier rows."""
    fit_vectors = vectors[:FIT_WORD_COUNT]
    sample_weights = (np.arange(len(fit_vectors)) + RANK_OFFSET) ** -0.5
    kmeans = KMeans(cluster_count, n_init=1, max_iter=KMEANS_ITERATIONS, random_state=0)
    return kmeans.fit(fit_vectors, sample_weight=sample_weights).predict(vectors)


def classify_capitalization_and_frequency(words):
    """Return a class for each of the frequency-ordered `words`, from its rank and how often it is capitalized.

    A BPE vocabulary gives lower ids to more frequent forms, so the ids of the two casings indicate their ratio.
    """
    token_ids = AutoTokenizer.from_pretrained(CASED_VOCABULARY_MODEL_NAME).get_vocab()
    lower_ids = np.array([token_ids.get(BPE_WORD_PREFIX + word.lower(), MISSING_TOKEN_ID) for word in words])
    title_ids = np.array([token_ids.get(BPE_WORD_PREFIX + word.title(), MISSING_TOKEN_ID) for word in words])
    ratio_bins = 1 + np.digitize(np.log2(lower_ids / title_ids), CAPITALIZATION_BIN_EDGES)
    capitalization_bins = np.where(lower_ids == title_ids, 0, ratio_bins)
    frequency_bins = np.digitize(np.arange(len(words)), FREQUENCY_RANK_BIN_EDGES)
    return capitalization_bins * (len(FREQUENCY_RANK_BIN_EDGES) + 1) + frequency_bins


def build_word_classes(cache_directory):
    """Return the classes of the most frequent English words and of the Han characters that the models know."""
    words = [word for word in top_n_list("en", 2 * VOCABULARY_SIZE) if WORD_PATTERN.fullmatch(word)][:VOCABULARY_SIZE]
    vectors_by_name = load_word_vectors(words, cache_directory)
    subwords = AutoTokenizer.from_pretrained(CHARACTER_MODEL_NAME).get_vocab()
    characters = sorted(subword for subword in subwords if regex.fullmatch(r"\p{Han}", subword))
    character_vectors = reduce_dimensions(embed_words(CHARACTER_MODEL_NAME, 0, characters))

    # Class 0 means unknown, and the classes of characters follow those of words.
    columns = []
    for clustering in CLUSTERINGS:
        word_vectors = np.hstack([vectors_by_name[name] for name in clustering.embedding_names])
        word_class_ids = 1 + cluster_vectors(word_vectors, clustering.class_count)
        character_class_ids = 1 + clustering.class_count + cluster_vectors(character_vectors, clustering.class_count)
        columns.append(np.concatenate([word_class_ids, character_class_ids]))
    columns.append(np.concatenate([1 + classify_capitalization_and_frequency(words), np.zeros(len(characters), int)]))
    window_radii = (*(clustering.window_radius for clustering in CLUSTERINGS), 0)

    # Words that differ only in accents have one hash, which gets the classes of the most frequent.
    tokens = tokenize([*words, *characters])
    hashes = compute_token_word_features(tokens)[tokens.document_offsets[:-1], WORD_TEMPLATE]
    distinct_hashes, first_indices = np.unique(hashes, return_index=True)
    return WordClasses(distinct_hashes, np.stack(columns, axis=1)[first_indices].astype(np.uint16), window_radii)


if __name__ == "__main__":
    save_model(GENERAL_CLASSES_PATH, "classes", build_word_classes(Path(sys.argv[1])).to_payload())
