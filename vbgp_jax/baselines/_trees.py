"""Decision trees as plain arrays, so that a model file depends on no library's layout."""

from typing import NamedTuple, Self

import numpy as np
from sklearn.ensemble import RandomForestClassifier

_LEAF = -1
_MOST_WALKS = 2**18  # at once, each of one sample down one tree


class Trees(NamedTuple):
    """The nodes of all the trees, end to end. A sample goes right if it is above the threshold."""

    roots: np.ndarray  # trees
    children: np.ndarray  # nodes x (left, right); both are -1 for a leaf
    features: np.ndarray  # nodes
    thresholds: np.ndarray  # nodes
    shares: np.ndarray  # nodes x classes

    @classmethod
    def of(cls, forest: RandomForestClassifier) -> Self:
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
        shares = np.vstack([tree.value[:, 0] for tree in trees])
        return cls(
            roots,
            np.where(children < 0, _LEAF, children + np.repeat(roots, sizes)[:, None]),
            np.concatenate([tree.feature for tree in trees]).clip(0),
            np.concatenate([tree.threshold for tree in trees]),
            shares / shares.sum(axis=1, keepdims=True),
        )

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        """The mean over the trees of the class shares in each sample's leaf."""
        step = max(1, _MOST_WALKS // len(self.roots))
        parts = (X[start : start + step] for start in range(0, len(X), step))
        return np.vstack([self.shares[self._leaves(part)].mean(axis=1) for part in parts])

    def are_sound(self, n_features: int, n_classes: int) -> bool:
        """Whether every walk ends in a leaf that holds probabilities. A file's might not."""
        n_nodes = len(self.features)
        shapes = [(len(self.roots),), (n_nodes, 2), (n_nodes,), (n_nodes,), (n_nodes, n_classes)]
        if [(a.shape, a.dtype.kind) for a in self] != list(zip(shapes, "iiiff", strict=True)):
            return False
        # If each node is reached in one way only, no walk can go round in a circle.
        is_parent = self.children[:, 0] != _LEAF
        children = self.children[is_parent]
        reached = np.append(self.roots, children)
        return bool(
            len(self.roots)
            and np.array_equal(np.sort(reached), np.arange(n_nodes))
            and 0 <= self.features.min() <= self.features.max() < n_features
            and np.isfinite(self.thresholds).all()
            and self.shares.min() >= 0
            and np.allclose(self.shares.sum(axis=1), 1)
        )

    def _leaves(self, X: np.ndarray) -> np.ndarray:
        """Samples x trees."""
        nodes = np.tile(self.roots.astype(np.intp), len(X))
        walking = np.arange(len(nodes))
        while len(walking := walking[self.children[nodes[walking], 0] != _LEAF]):
            here = nodes[walking]
            is_above = X[walking // len(self.roots), self.features[here]] > self.thresholds[here]
            nodes[walking] = self.children[here, is_above.astype(int)]
        return nodes.reshape(len(X), -1)
