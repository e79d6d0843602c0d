"""Which labels a selector matches."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from releases.kube.fields import items_at, mapping_at

T = TypeVar("T")
Labels = Mapping[str, str]

# A StatefulSet adds these to its pods, so no template has them.
POD_NAME, POD_INDEX = "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"


def labels_at(node: Any, *path: str) -> dict[str, str]:
    return {sys.intern(k): sys.intern(str(v)) for k, v in mapping_at(node, *path).items()}


@dataclass(frozen=True, slots=True)
class Selector:
    """As in Kubernetes, an empty one matches everything. It is also false."""

    pairs: tuple[tuple[str, str], ...] = ()
    # Key, operator and values.
    expressions: tuple[tuple[str, str, tuple[str, ...]], ...] = ()

    @classmethod
    def of(cls, selector: Any) -> Self:
        """From a LabelSelector, or from a plain map of labels, as a Service has."""
        if not mapping_at(selector).keys() & {"matchLabels", "matchExpressions"}:
            return cls(tuple(labels_at(selector).items()))
        expressions = tuple(
            (str(it.get("key")), str(it.get("operator")), tuple(map(str, items_at(it, "values"))))
            for it in map(mapping_at, items_at(selector, "matchExpressions"))
        )
        return cls(tuple(labels_at(selector, "matchLabels").items()), expressions)

    @classmethod
    def of_service(cls, service: Any) -> Self:
        """Empty if Kubernetes does not manage its endpoints."""
        spec = mapping_at(service, "spec")
        return cls() if spec.get("type") == "ExternalName" else cls.of(spec.get("selector"))

    def __bool__(self) -> bool:
        return bool(self.pairs or self.expressions)

    def matches(self, labels: Labels) -> bool:
        return all(labels.get(key) == value for key, value in self.pairs) and all(
            (labels.get(key) in values) == (operator == "In")
            if operator in ("In", "NotIn")
            else (key in labels) == (operator == "Exists")
            for key, operator, values in self.expressions
        )

    @property
    def keys(self) -> set[str]:
        return {each[0] for each in self.pairs} | {each[0] for each in self.expressions}

    @property
    def query(self) -> str:
        """As the API's `labelSelector` parameter."""
        terms = [f"{key}={value}" for key, value in self.pairs]
        for key, operator, values in self.expressions:
            if operator in ("In", "NotIn"):
                terms.append(f"{key} {operator.lower()} ({','.join(values)})")
            else:
                terms.append(key if operator == "Exists" else f"!{key}")
        return ",".join(terms)


class LabelIndex(Generic[T]):
    """Narrows down what a selector may match, so that many selectors take linear time."""

    def __init__(self, labelled: Iterable[tuple[T, str, Iterable[tuple[str, str]]]]) -> None:
        """Each item with its namespace, and every label that it may have."""
        self._items: dict[tuple[str, ...], list[T]] = {}
        for item, namespace, labels in labelled:
            for pair in {(), *labels}:
                self._items.setdefault((namespace, *pair), []).append(item)

    def candidates(self, namespace: str, selector: Selector) -> list[T]:
        """In the order given."""
        pairs = (it for it in selector.pairs if it[0] not in (POD_NAME, POD_INDEX))
        buckets = (self._items.get((namespace, *it), []) for it in pairs)
        return min(buckets, key=len, default=self._items.get((namespace,), []))
