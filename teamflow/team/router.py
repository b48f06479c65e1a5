"""From a teammate's `backend` to its route: the backends that it can really use here."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

import trio

from teamflow import processes
from teamflow.backends.registry import CAPABILITIES, backend_for
from teamflow.results import Usage
from teamflow.teammates import BackendConfig, Route, Teammate
from teamflow.text import dollars, duration

if TYPE_CHECKING:
    from teamflow.backends.contract import Readiness

Backends = Mapping[str, BackendConfig]  # those that a recipe declares, by name
Check = Callable[..., Awaitable["Readiness"]]  # `check_here`, or its like for a cluster

USUAL = ("claude", "codex", "gemini")  # what `auto` chooses among, unless it is told otherwise
_ALLOW_IS_NO_LIMIT = "`allow` has no effect on {}: a `command` backend may run any command."
_TYPICAL_TURN = Usage(input_tokens=20_000, output_tokens=1_000)


async def check_here(backend: BackendConfig, *, sign_in: bool) -> Readiness:
    return await backend_for(backend).check(sign_in=sign_in)


class _CheckKey(NamedTuple):
    """Identifies one check of one backend, so that it is made only once."""

    check: Check
    backend: str
    sign_in: bool


@dataclass(frozen=True)
class _RankedBackend:
    """A backend that `auto` might choose."""

    backend: BackendConfig
    rank: float  # The lowest wins.
    merit: str  # why it won, as the end of the sentence "It is …"


class Router:
    """Chooses the backends of teammates.

    `survey` looks at the machine first. `route` then needs no I/O, so the scheduler can call it.
    """

    def __init__(self, latencies: Callable[[], Mapping[str, float]] = dict) -> None:
        """`latencies` gives each backend's seconds for a task, and is called only if need be."""
        self._latencies = cache(latencies)
        self._results: dict[_CheckKey, Readiness] = {}
        self._locks: dict[_CheckKey, trio.Lock] = defaultdict(trio.Lock)
        # By local name, since a child recipe's teammates are surveyed before they get a prefix.
        self._checks_of: dict[str, list[Check]] = {}

    async def survey(self, teammate: Teammate, known: Backends, check: Check = check_here) -> None:
        """Check the teammate's backends side by side. Each is checked once, whoever asks."""
        checks = self._checks_of.setdefault(teammate.local_name, [])
        if check not in checks:
            checks.append(check)
        async with processes.nursery() as nursery:
            for index, backend in enumerate(teammate.backends):
                if backend.type == "auto":
                    ranking = self._ranking(teammate, backend, known, first=index == 0)
                    nursery.start_soon(self._check_until_ready, teammate, ranking, check)
                else:
                    nursery.start_soon(partial(self._check_once, check, backend, sign_in=False))

    def route(self, teammate: Teammate, known: Backends) -> Route:
        """The teammate's usable backends, with a note if any was chosen or passed over."""
        usable: dict[str, BackendConfig] = {}
        remarks: list[str] = []
        for index, backend in enumerate(teammate.backends):
            first = index == 0
            chosen, new_remarks = self._resolve(teammate, backend, known, first=first)
            if not usable:  # The state of a fallback is of no interest until it is needed.
                remarks += new_remarks
            if chosen is None:
                continue
            if chosen.type == "command" and teammate.allow:
                remarks.append(_ALLOW_IS_NO_LIMIT.format(chosen.name))
            if first and teammate.model:
                chosen = replace(chosen, model=teammate.model)
            usable.setdefault(chosen.name, chosen)

        backends = tuple(usable.values())
        explanation = " ".join(remarks)
        if not backends:
            return Route((), f"Teammate '{teammate.name}' has no backend. {explanation}")
        if not remarks:
            return Route(backends)
        return Route(backends, f"{teammate.name} uses {backends[0].name}. {explanation}")

    def _resolve(
        self, teammate: Teammate, backend: BackendConfig, known: Backends, *, first: bool
    ) -> tuple[BackendConfig | None, list[str]]:
        """The usable backend that an entry of `backend` stands for, and remarks for the user."""
        if backend.type == "auto":
            return self._resolve_auto(teammate, backend, known, first=first)
        reason = self._why_not_ready(teammate, backend, sign_in=False)
        if reason:
            return None, [reason]
        return backend, []

    def _resolve_auto(
        self, teammate: Teammate, auto: BackendConfig, known: Backends, *, first: bool
    ) -> tuple[BackendConfig | None, list[str]]:
        remarks = []
        for name, backend in _choices_of(auto, known).items():
            unmet = _unmet_options(teammate, backend, first=first)
            if unmet:
                remarks.append(f"{name} can't honour {', '.join(unmet)}.")
        for ranked in self._ranking(teammate, auto, known, first=first):
            reason = self._why_not_ready(teammate, ranked.backend, sign_in=True)
            if reason is None:
                return ranked.backend, [f"It is {ranked.merit}.", *remarks]
            remarks.append(reason)
        return None, remarks

    def _ranking(
        self, teammate: Teammate, auto: BackendConfig, known: Backends, *, first: bool
    ) -> list[_RankedBackend]:
        """The choices of `auto` that can do what the teammate needs, best first."""
        ranking = [
            self._rank(backend, auto.options.get("prefer"))
            for backend in _choices_of(auto, known).values()
            if not _unmet_options(teammate, backend, first=first)
        ]
        return sorted(ranking, key=lambda ranked: ranked.rank)

    def _rank(self, backend: BackendConfig, prefer: str | None) -> _RankedBackend:
        if prefer == "cost":
            return _rank_by_cost(backend)
        if prefer == "latency":
            return _rank_by_latency(backend, self._latencies().get(backend.name))
        return _RankedBackend(backend, 0, "the first that is ready")

    async def _check_until_ready(
        self, teammate: Teammate, ranking: list[_RankedBackend], check: Check
    ) -> None:
        """Check one at a time, so that no agent is started once a better one has proved ready."""
        for ranked in ranking:
            readiness = await self._check_once(check, ranked.backend, sign_in=True)
            if _is_ready_for(teammate, readiness):
                return

    async def _check_once(
        self, check: Check, backend: BackendConfig, *, sign_in: bool
    ) -> Readiness:
        key = _CheckKey(check, repr(backend), sign_in)
        async with self._locks[key]:
            if key not in self._results:
                self._results[key] = await check(backend, sign_in=sign_in)
        return self._results[key]

    def _why_not_ready(
        self, teammate: Teammate, backend: BackendConfig, *, sign_in: bool
    ) -> str | None:
        """What the survey found wrong with a backend, in any place where the teammate runs."""
        for check in self._checks_of.get(teammate.local_name, [check_here]):
            key = _CheckKey(check, repr(backend), sign_in)
            readiness = self._results.get(key)
            if (
                readiness is None
            ):  # If an unchecked backend isn't ready, its first turn will say so.
                continue
            if not _is_ready_for(teammate, readiness):
                return f"{backend.name} is {readiness.state}: {readiness.detail}"
        return None


def _is_ready_for(teammate: Teammate, readiness: Readiness) -> bool:
    return readiness.state == "ready" or teammate.access in readiness.works_with


def _choices_of(auto: BackendConfig, known: Backends) -> dict[str, BackendConfig]:
    """The backends that `auto` chooses among. Each takes from `auto` the settings that it lacks."""
    choices = {}
    for name in auto.options.get("among", USUAL):
        backend = known.get(name) or BackendConfig(name, name)
        limits = [limit for limit in (auto.parallel, backend.parallel) if limit]
        choices[name] = replace(
            backend,
            model=backend.model or auto.model,
            env={**auto.env, **backend.env},
            parallel=min(limits, default=None),
        )
    return choices


def _unmet_options(teammate: Teammate, backend: BackendConfig, *, first: bool) -> list[str]:
    capabilities = CAPABILITIES[backend.type]
    unmet = teammate.unmet_by(capabilities, first=first)
    if teammate.cwd is not None and not capabilities.file_tools:
        unmet.append("cwd")
    return unmet


def _rank_by_latency(backend: BackendConfig, seconds: float | None) -> _RankedBackend:
    if seconds is None:  # It goes first, or it would never be timed.
        return _RankedBackend(backend, 0, "ready, and has yet to be timed")
    merit = f"the quickest that is ready, at {duration(seconds)} a task in earlier runs"
    return _RankedBackend(backend, seconds, merit)


def _rank_by_cost(backend: BackendConfig) -> _RankedBackend:
    from teamflow.backends.common.agent_process import LOOPBACK
    from teamflow.backends.common.prices import price
    from teamflow.backends.contract import Spent

    cost = price(Spent(_TYPICAL_TURN, backend.model))
    if cost is not None:
        merit = f"the cheapest that is ready, at {dollars(cost)} for a typical turn"
        return _RankedBackend(backend, cost, merit)
    if urlsplit(backend.options.get("base_url", "")).hostname in LOOPBACK:
        return _RankedBackend(backend, 0, "ready, and runs on this machine for nothing")
    return _RankedBackend(backend, math.inf, "the first that is ready; none with a known price is")
