"""Chooses the entry points, the family and the layout of foreign code."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from backproof.conventions import closeness
from backproof.conventions.closeness import Sizes
from backproof.conventions.errors import SeveralFoundError
from backproof.conventions.hosts import function_host, stage_hosts
from backproof.conventions.limits import trial_sizes
from backproof.conventions.objects import object_hosts
from backproof.conventions.presets import Request
from backproof.conventions.record import Convention, Layout, layouts, open_choices
from backproof.conventions.scripts import STEP, Call, Host, Reading, Source, identifier
from backproof.conventions.signatures import Function, global_lambdas, has_another_job, names_used
from backproof.conventions.sources import Prober, Trial, beside, is_a_loss, takes_differences
from derivations.errors import InputError
from numeric.objective import Objective
from numeric.rounding import Precision
from proofs_check.conformance.subject import CandidateError

_LOSS_WORDS = re.compile(r"cost|loss|objective|entropy", re.IGNORECASE)
_GRADIENT_WORDS = re.compile(r"grad|back", re.IGNORECASE)


@dataclass(frozen=True)
class Code:
    """What there is to search, by name."""

    members: Mapping[str, Any]
    named: bool  # the user chose them, so none is passed over for its name

    def functions(self, wanted: Sequence[str] = ()) -> dict[str, Function]:
        return {
            identifier(name): value
            for name, value in self.members.items()
            if callable(value) and not inspect.isclass(value)
            if self.named or name in wanted or not has_another_job(name, value)
        }

    def objects(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self.members.items()
            if inspect.isclass(value)
            or (hasattr(value, "__dict__") and not inspect.isroutine(value))
        }


@dataclass(frozen=True)
class Match:
    """A host in one layout, with all that its functions were found to give."""

    family: str
    convention: Convention
    sizes: Sizes
    trials: tuple[Trial, ...]

    @property
    def host(self) -> Host:
        return self.trials[0].source.call.host

    @property
    def layout(self) -> Layout:
        return self.trials[0].source.call.layout

    def offers(self, loss: bool) -> list[Trial]:
        return [trial for trial in self.trials if trial.source.is_loss == loss]

    @cached_property
    def best(self) -> list[Trial]:
        offers = filter(None, (self.offers(True), self.offers(False)))
        return [max(trials, key=lambda trial: trial.fit.score) for trials in offers]

    @property
    def convincing(self) -> bool:
        return any(trial.fit.convincing for trial in self.best)

    @property
    def exact(self) -> bool:
        return all(trial.fit.exact for trial in self.best)

    @property
    def score(self) -> float:
        return round(sum(trial.fit.score for trial in self.best), 1)

    @property
    def merit(self) -> tuple[bool, bool, bool, int, bool]:
        """Among hosts, by what they offer. A right answer is no reason to prefer one."""
        penalised = any(trial.penalised for trial in self.trials)
        stepped = any(trial.source.part == STEP for trial in self.trials)
        return self.convincing, bool(self.offers(False)), penalised, len(self.best), stepped


@dataclass(frozen=True)
class Found:
    match: Match
    reading: Reading
    others: tuple[str, ...]  # further functions that give a loss or a gradient


class Search:
    def __init__(
        self, code: Code, request: Request, precision: Precision | None, fields: Mapping[str, Any]
    ) -> None:
        self.code, self.request, self.precision, self.fields = code, request, precision, fields
        self.wanted = tuple(request.entry_points.values())
        self.functions = code.functions(self.wanted)
        self.errors: list[tuple[Call, CandidateError]] = []

    def find(self) -> Found | None:
        """Raises InputError if the choice is ambiguous."""
        matches: list[Match] = []
        conventions = [(name, c) for name, c in self.request.conventions if name != "native"]
        for style in ("stages", "function", "object"):
            for family, convention in conventions:
                # A function has one packing. But it may give the gradient that stages lack.
                known = any(
                    m.convincing and (len(m.best) == 2 or m.convention.style == style)
                    for m in matches
                )
                if convention.style == style and not (style == "function" and known):
                    matches += self._matches(family, convention)
        if not matches:
            return None
        by_origin: dict[str, list[Match]] = {}
        for match in matches:
            by_origin.setdefault(match.host.name, []).append(match)
        finalists = [max(group, key=_layout_merit) for group in by_origin.values()]
        top = max(match.merit for match in finalists)
        finalists = [match for match in finalists if match.merit == top]
        return self._choose(_one_host(finalists))

    def _matches(self, family: str, convention: Convention) -> Iterator[Match]:
        """For each host, its best layout at the first sizes that convince."""
        goals = self._goals(convention)
        if convention.style == "object":
            for host in self._object_hosts:
                used = host.functions.values()
                options = [host.sizes] if host.sizes else trial_sizes(convention, used)
                yield from self._first(family, convention, goals, options, lambda _, h=host: [h])
            return
        plain = function_host(self.functions, convention)
        forward = self.request.entry_points.get("forward")

        def hosts(sizes: Sizes) -> Any:
            if convention.style == "function":
                return [plain]
            return stage_hosts(self.functions, convention, sizes, forward and identifier(forward))

        options = trial_sizes(convention, self.functions.values())
        yield from self._first(family, convention, goals, options, hosts)

    @cached_property
    def _object_hosts(self) -> list[Host]:
        objects = self.code.objects().items()
        return [host for name, o in objects for host in object_hosts(name, o, set(self.wanted))]

    def _goals(self, convention: Convention) -> list[Objective]:
        allowed = [replace(o, **self.fields) for o in convention.objectives]
        held = {lam for f in self.functions.values() for lam in global_lambdas(f).values()}
        fixed = [
            replace(o, penalty=o.penalty.replace("lam", repr(v))) for o in allowed for v in held
        ]
        return [*dict.fromkeys((*allowed, *fixed, *closeness.COMMON))]

    def _first(
        self, family: str, convention: Convention, goals: Any, options: Any, hosts: Any
    ) -> list[Match]:
        best: list[Match] = []
        prober = Prober((), goals, self.precision)
        for attempt, sizes in enumerate(options):
            prober = replace(prober, sizes=sizes, errors=[])
            found = [m for h in hosts(sizes) if (m := self._layout(family, convention, h, prober))]
            self.errors += prober.errors if attempt == 0 else []
            if found and (not best or _reach(found) > _reach(best)):
                best = found
            # Code for one output may give its gradient at any K, and its loss only at K = 1.
            if best and (_reach(best) == (True, 2) or attempt >= 1):
                break
        return best

    def _layout(
        self, family: str, convention: Convention, host: Host, prober: Prober
    ) -> Match | None:
        best: Match | None = None
        for layout in layouts(convention):
            if best and best.convincing and _outline(layout) != _outline(best.layout):
                break
            if layout.labels != "one-hot" and prober.sizes[-1] == 1 and layout.labels != "from-0":
                continue
            trials = tuple(filter(self._is_usable(prober.sizes), prober.trials(host, layout)))
            if not trials:
                continue
            match = Match(family, convention, prober.sizes, trials)
            if best is None or match.score > best.score + 0.05:
                best = match
            if match.exact and len(match.best) == 2:
                break
        return best

    def _is_usable(self, sizes: Sizes) -> Any:
        def usable(trial: Trial) -> bool:
            source = trial.source
            named = self.request.entry_points.get("loss" if source.is_loss else "gradient")
            if named:
                return named == source.call.name
            if source.is_loss:
                return trial.fit.convincing or is_a_loss(source, sizes)
            return self.code.named or not (
                trial.fit.convincing and takes_differences(source, sizes)
            )

        return usable

    def _choose(self, match: Match) -> Found | None:
        if not match.convincing and not self._is_settled(match):
            self._refuse_if_flat(match)
            return None
        gradient = _one_source(match, match.offers(False), None)
        loss = _one_source(match, match.offers(True), gradient)
        if loss and not gradient:  # one of the wrong shape is an error, not a part left out
            gradient = beside(loss, match.sizes)
        loss, gradient = loss or self._broken(match, True), gradient or self._broken(match, False)
        for part, source in (("loss", loss), ("gradient", gradient)):
            if source is None and part in self.request.entry_points:
                name = self.request.entry_points[part]
                raise InputError(f"No function named {name!r} gives the {part}.{self.why(name)}")
        reading = Reading(loss, gradient)
        used = {call.name for call in reading.calls}
        used |= {name for call in reading.calls for name in names_used(call.function)}
        others = (t.source.call.name for t in match.trials if t.fit.convincing)
        return Found(match, reading, tuple(n for n in dict.fromkeys(others) if n not in used))

    def _is_settled(self, match: Match) -> bool:
        """Whether the layout is known even though the numbers do not confirm it."""
        if match.layout.packing == "flat":
            return not {"order", "labels"} & set(open_choices(match.convention))
        return self.request.stated or bool(match.offers(False))

    def _refuse_if_flat(self, match: Match) -> None:
        call = match.best[-1].source.call
        if call.layout.packing == "flat":
            raise InputError(
                f"{call.name} runs on flat weights, but its numbers fit no layout well enough to "
                "tell which it has. State it, as in --as ex4,order=F,labels=from-1, and give "
                "--hidden, --output or --loss if the network is another one."
            )

    def _broken(self, match: Match, loss: bool) -> Source | None:
        """A function that seems meant to give the missing part, so that its error is reported."""
        words = _LOSS_WORDS if loss else _GRADIENT_WORDS
        used = {name for t in match.trials for name in names_used(t.source.call.function)}
        used |= {trial.source.call.name for trial in match.trials}
        for call, error in self.errors:
            alike = call.host.name == match.host.name and call.layout == match.layout
            unused = call.name not in used and not re.search("deriv|prime|_back", call.name)
            raised = re.match(r"(Name|ModuleNotFound|Import|UnboundLocal)Error", str(error))
            if alike and unused and words.search(call.name) and (raised or not loss):
                return Source(call, "out", loss)
        return None

    def absent(self) -> str | None:
        """Why the code cannot run, if a loss or a gradient uses a name that is not there."""
        for call, error in self.errors:
            meant = _GRADIENT_WORDS.search(call.name) or _LOSS_WORDS.search(call.name)
            if meant and isinstance(error.__cause__, NameError | ImportError):
                return f"Cannot run {call.name}. {str(error).rstrip('.')}."
        return None

    def why(self, name: str | None = None) -> str:
        """What the likeliest attempt raised."""
        errors = [(c, e) for c, e in self.errors if name in (None, c.name)]
        errors = [(c, e) for c, e in errors if not str(e).startswith("Wrong layers")]
        if not errors:
            return ""
        call, error = max(
            errors,
            key=lambda pair: (
                bool(re.match(r"(Name|ModuleNotFound|Import)Error", str(pair[1]))),
                bool(_GRADIENT_WORDS.search(pair[0].name) or _LOSS_WORDS.search(pair[0].name)),
                len(pair[0].assignment),
            ),
        )
        return f" The likeliest call, {call.source}, ended thus: {str(error).rstrip('.')}."


def _outline(layout: Layout) -> tuple[str, ...]:
    """The choices that a convincing fit settles even where the code has a fault."""
    return layout.packing, layout.ones, layout.bias


def _reach(matches: list[Match]) -> tuple[bool, int]:
    return max((match.convincing, len(match.best)) for match in matches)


def _layout_merit(match: Match) -> tuple[Any, ...]:
    """Among readings of one host. cs231n and from-scratch differ in their methods alone."""
    joint = len(match.best) == 2 and len({t.source.call.callee for t in match.best}) == 1
    usual = match.family != ("from-scratch" if joint else "cs231n")
    return *match.merit, match.score, usual


def _one_host(matches: list[Match]) -> Match:
    if len(matches) == 1 or not matches[0].convincing:
        return max(matches, key=lambda match: match.score)
    types = [type(match.host.origin) for match in matches]
    # A forward pass or a class that another builds on is checked through that other.
    outer = [
        match
        for match, own in zip(matches, types, strict=True)
        if not any(other is not own and issubclass(other, own) for other in types)
        if not any(match.host.name in names_used(m.host.origin) for m in matches if m is not match)
    ]
    if all(match.convention.style == "stages" for match in outer):
        fitting = [match for match in outer if "dropout" not in match.host.name.lower()]
        return max(fitting or outer, key=lambda match: match.score)
    if len(outer) == 1:
        return outer[0]
    names = [match.host.name or match.best[-1].source.call.name for match in outer]
    raise SeveralFoundError(names, separable=all(m.convention.style == "object" for m in outer))


def _one_source(match: Match, trials: list[Trial], gradient: Source | None) -> Source | None:
    """By what each function takes and what uses it, lest a right one hide a faulty one."""
    if not trials:
        return None
    is_loss = trials[0].source.is_loss
    both = {t.source.call.callee for t in match.offers(not is_loss)}
    words = _LOSS_WORDS if is_loss else _GRADIENT_WORDS

    def standing(trial: Trial) -> tuple[bool, ...]:
        call = trial.source.call
        others = [t.source.call for t in trials if t is not trial]
        return (
            trial.fit.convincing or bool(words.search(call.name)),
            trial.penalised or "lam" in call.roles,
            trial.source.part == STEP,
            gradient.call.callee == call.callee if gradient else call.callee in both,
            not any(call.name in names_used(other.function) for other in others),
            bool(words.search(call.name)),
            trial.fit.convincing,
        )

    top = max(map(standing, trials))
    rivals = [trial for trial in trials if standing(trial) == top]
    if len(rivals) > 1 and top[-1]:
        part, names = "loss" if is_loss else "gradient", [t.source.call.name for t in rivals]
        raise InputError(
            f"Several functions give the {part}: {', '.join(names)}. Choose one, as in "
            f"--as {match.family + ',' if match.family else ''}{part}={names[0]}."
        )
    return max(rivals, key=lambda trial: trial.fit.score).source
