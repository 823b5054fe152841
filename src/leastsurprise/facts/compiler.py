"""Turn the tree of a statistic into a `Statistic` on some data."""

from collections.abc import Callable
from functools import cache
from math import isfinite

from leastsurprise.errors import InputError, suggestion
from leastsurprise.facts.binding import Binder, check_function
from leastsurprise.facts.features import Features
from leastsurprise.facts.parser import parse
from leastsurprise.facts.source import Source, means
from leastsurprise.facts.statistic import Means, Statistic, constant
from leastsurprise.facts.terms import Scope
from leastsurprise.facts.tree import FUNCTIONS, Name, Node, Number, Op, names_in, show, walk
from leastsurprise.facts.vocabulary import WORDS, Call

_WHICH_TAIL = (
    "does not say which tail it means, or with what sign. Write quantile(x, 5%) for a value at "
    "risk, and mean_bottom(x, 5%) or mean_top(x, 5%) for the mean of a tail."
)


class Compiler:
    """Compiles statistics against a source.

    Parameters
    ----------
    source : Source
        Supplies labels, pivots and quantiles.
    missing : "error" or "ignore"
    population : Statistic, optional
        What totals are scaled by; the source's total weight by default.
    prior : callable, optional
        The value of a tree inside ``prior(...)``; by default its value on the source.
    """

    def __init__(
        self,
        source: Source,
        missing: str = "error",
        population: Statistic | None = None,
        prior: Callable[[Node], float] | None = None,
    ) -> None:
        if missing not in ("error", "ignore"):
            raise InputError(f'missing must be "error" or "ignore", not {missing!r}.')
        self.source, self.missing, self.binder = source, missing, Binder(source)
        self.population = constant(source.total) if population is None else population
        self.prior = prior or (lambda node: Compiler(source, missing).measure(node))
        self.pivot = cache(source.pivot)
        self.quantile: Callable[[Node, Scope, float], float] = source.quantile

    def measure(self, node: Node) -> float:
        """The statistic's value on the source."""
        statistic = self.statistic(node)
        features = Features(statistic.terms)
        found = features.by_term(means(self.source, features)) if features.width else {}
        check_conditions(statistic, found)
        value = statistic.value(found)
        if value != value:
            raise InputError(f"{show(node)} is undefined here: is a spread or a share zero?")
        return value

    def statistic(self, node: Node) -> Statistic:
        match node:
            case Number(value):
                return constant(value)
            case Op("+" | "*" | "/" | "^" | "neg" as op, args, False):
                if op == "+":
                    _check_percentages(node)
                return Statistic.of(op, *map(self.statistic, args))
            case Op(op, args, True) if op in FUNCTIONS:
                check_function(node)
                return Statistic.of(op, *map(self.statistic, args))
            case Op("prior", (inner,), True):
                return constant(self.prior(inner))
            case Op(op, _, True):
                call = self.call(node)
                return WORDS[op].build(call)
            case Name():
                raise InputError(
                    f"{show(node)} alone is not a statistic. Write mean({show(node)}), "
                    f"or P({show(node)} = ...) for a share."
                )
        raise InputError(f"{show(node)} is not a statistic. For its probability, put it in P(...).")

    def call(self, node: Op) -> Call:
        """Bind the arguments of one of the language's statistics."""
        if node.op not in WORDS:
            raise _unknown(node.op)
        word = WORDS[node.op]
        args = [arg.args[0] if _is_given(arg) else arg for arg in node.args]  # type: ignore[union-attr]
        conditions = [arg.args[1] for arg in node.args if _is_given(arg)]  # type: ignore[union-attr]
        if len(args) != len(word.arguments) or len(conditions) > 1:
            raise InputError(f"{show(node)} has the wrong arguments. Write it as {word.example}.")
        share = self._share(args.pop(), node) if word.arguments.endswith("s") else 0.5
        bind = self.binder.test if word.arguments == "t" else self.binder.number
        expressions = tuple(bind(self._with_priors(arg)) for arg in args)
        scope = self.scope(conditions[0] if conditions else None, *expressions)
        return Call(expressions, share, scope, self.population, self.pivot, self.quantile)

    def scope(self, condition: Node | None, *expressions: Node) -> Scope:
        """The rows that meet an unbound condition and, if need be, know these bound expressions."""
        bound = None if condition is None else self.binder.test(self._with_priors(condition))
        if self.missing == "error":
            return Scope(bound)
        nodes = expressions if bound is None else (*expressions, bound)
        return Scope(
            bound, tuple(n for n in nodes if any(map(self.source.has_missing, names_in(n))))
        )

    def _share(self, node: Node, call: Op) -> float:
        share = self.statistic(node)
        whole = call.op != "quantile"  # a tail may be everything
        if not (share.is_constant and (0 < share.leaf < 1 or (whole and share.leaf == 1))):
            raise InputError(f"In {show(call)}, the share must lie between 0 and 1, as 5% does.")
        return float(share.leaf)

    def _with_priors(self, node: Node) -> Node:
        """Replace each prior(...) inside an expression by its value."""
        if not isinstance(node, Op):
            return node
        if node.op == "prior" and len(node.args) == 1:
            return Number(self.prior(node.args[0]))
        return Op(node.op, tuple(map(self._with_priors, node.args)), node.call)


def measure(
    text: str, source: Source, missing: str = "error", prior: Source | None = None
) -> float:
    """The value of a statistic, given as text, under the source's weights."""
    before = None if prior is None else Compiler(prior, missing).measure
    return Compiler(source, missing, prior=before).measure(parse(text))


def check_conditions(statistic: Statistic, found: Means) -> None:
    """Refuse a statistic whose condition has no weight."""
    for term in statistic.terms:
        if not term.powers and found[term] == 0:
            raise empty_condition(term.scope)
    if not all(isfinite(found[term]) for term in statistic.terms):
        raise InputError("These values are so large that their powers overflow. Rescale them.")


def empty_condition(scope: Scope) -> InputError:
    hint = " '|' means \"given\"; for either of two things, write 'or'." if scope.condition else ""
    return InputError(f"No row with any weight meets the condition {scope}.{hint}")


def _is_given(node: Node) -> bool:
    return isinstance(node, Op) and node.op == "|"


def _unknown(name: str) -> InputError:
    if name.lower() in ("cvar", "es", "expected_shortfall") or name in ("VaR", "VAR"):
        return InputError(f"{name} {_WHICH_TAIL}")
    usual = {"E": "mean", "avg": "mean", "average": "mean", "sum": "total", "std": "sd", "Pr": "P"}
    hint = suggestion(usual.get(name, name), [*WORDS, *FUNCTIONS, "prior"])
    if name in ("prior", "normal"):
        hint = " Write prior(mean(x)), or mean(x) ~ normal(4, 0.1)."
    return InputError(
        f"There is no statistic {name}(...).{hint or ' There are ' + ', '.join(WORDS)}"
    )


def _check_percentages(node: Op) -> None:
    percents = [arg for arg in node.args if isinstance(arg, Number) and arg.percent]
    parts = (part for part in walk(node) if isinstance(part, Op) and part.call) if percents else ()
    if other := next((part for part in parts if part.op in WORDS and part.op != "P"), None):
        share = percents[0].value
        whole = next(arg for arg in node.args if other in walk(arg))
        raise InputError(
            f"In {show(node)}, {show(percents[0])} could be relative or absolute. Write "
            f"{1 + share:.12g} * {show(whole)} for the first, or add {share:.12g} for the second."
        )
