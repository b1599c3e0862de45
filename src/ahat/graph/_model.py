"""`ModelGraph`: the nodes of every function of a model."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ahat.datatypes import Datatype
from ahat.graph._boxes import BlackBox
from ahat.graph._builder import NodeBuilder
from ahat.graph._nodes import FALSE, ZERO_NODE, Node, Rule, topological
from ahat.model import Framing, Site


class Stage(NamedTuple):
    """One function: its results, where it raises, and the black boxes that it brought in."""

    site: Site
    outputs: tuple[Node, ...]
    failure: Node = FALSE
    boxes: tuple[BlackBox, ...] = ()

    def mapped(self, new: Callable[[Node], Node]) -> "Stage":
        """The same function, with `new(node)` for each of its results and its failure."""
        return self._replace(outputs=tuple(map(new, self.outputs)), failure=new(self.failure))


class HeadGraph(NamedTuple):
    """`score` has one pairwise or constant output, and can fail only on visible pairs.

    `ranking` is what the head maximises: that output, or 0 under uniform attention.
    """

    value: Stage
    score: Stage
    ranking: Node
    mask: str | None
    rule: Rule
    outputs: tuple[Node, ...]


class LayerGraph(NamedTuple):
    heads: tuple[HeadGraph, ...]
    activation: Stage


@dataclass(frozen=True)
class ModelGraph:
    """A model on framed words. It accepts where the classifier's one output is positive."""

    datatype: Datatype
    embedding: Stage
    layers: tuple[LayerGraph, ...]
    classifier: Stage
    position: str
    framing: Framing

    @property
    def logit(self) -> Node:
        return self.classifier.outputs[0]

    @functools.cached_property
    def accepts(self) -> Node:
        """The Boolean node for "the logit is positive"."""
        return NodeBuilder(self.datatype).less(ZERO_NODE, self.logit)

    @property
    def has_boxes(self) -> bool:
        """A black box holds a user's function and its memo, which no cache should keep alive."""
        return any(stage.boxes for stage in self.stages())

    def values(self, layer: int) -> tuple[Node, ...]:
        """The coordinates of a layer. Layer 0 is the embedding."""
        return (self.layers[layer - 1].activation if layer else self.embedding).outputs

    def stages(self) -> Iterator[Stage]:
        """The functions, in the order in which the reference engine calls them."""
        yield self.embedding
        for layer in self.layers:
            for head in layer.heads:
                yield head.value
                yield head.score
            yield layer.activation
        yield self.classifier

    def heads(self) -> Iterator[HeadGraph]:
        return (head for layer in self.layers for head in layer.heads)

    def mapped(self, new: Callable[[Node], Node]) -> "ModelGraph":
        """The same model, with `new(node)` for each node that a stage or a head names."""

        def head(old: HeadGraph) -> HeadGraph:
            stages = old.value.mapped(new), old.score.mapped(new)
            outputs = tuple(map(new, old.outputs))
            return HeadGraph(*stages, new(old.ranking), old.mask, old.rule, outputs)

        layers = tuple(
            LayerGraph(tuple(map(head, layer.heads)), layer.activation.mapped(new))
            for layer in self.layers
        )
        embedding, classifier = self.embedding.mapped(new), self.classifier.mapped(new)
        return ModelGraph(self.datatype, embedding, layers, classifier, self.position, self.framing)

    def readout(self, positions: int) -> int:
        """Which of so many positions, from 0, the classifier reads."""
        return 0 if self.position == "first" else positions - 1

    def user_attention(self) -> Site | None:
        """The first head whose attention function is not built in."""
        return next((head.score.site for head in self.heads() if head.rule == "user"), None)

    @functools.cached_property
    def sites(self) -> dict[Node, Site]:
        """Every node, after its arguments, with the function or head that first computes it."""
        sites: dict[Node, Site] = {}
        heads = {head.score.site: head for head in self.heads()}
        for stage in self.stages():
            roots = (*stage.outputs, stage.failure)
            sites.update(dict.fromkeys(topological(roots, sites), stage.site))
            if stage.site in heads:
                site = Site("attention", stage.site.layer, stage.site.head)
                sites.update(dict.fromkeys(topological(heads[stage.site].outputs, sites), site))
        return sites
