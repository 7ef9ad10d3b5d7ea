"""Takes the model and the build flags from a trtexec command, or from a log that holds one."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ..diagnosis import Diagnosis
from ..errors import DoctorError
from ..settings import BuildSettings
from ..settings.catalog import PLUGIN_FLAGS
from ..settings.commands import split_command
from ..settings.flags import read_flags
from ..text import listing


@dataclass
class Origin:
    model: str | None
    args: list[str]
    notes: list[str] = field(default_factory=list)
    analysis: Diagnosis | None = None  # of the log, where there is one

    def inform(self, diagnosis: Diagnosis) -> None:
        """Adds what the log says to the result of building its model."""
        diagnosis.notes += self.notes
        logged = self.analysis
        if not logged or not logged.causes:
            return
        builder = logged.environment.builder or "an unknown TensorRT version"
        if diagnosis.error:  # nothing was built, so the log is all there is
            diagnosis.outcome, diagnosis.runs, diagnosis.log = logged.outcome, logged.runs, logged.log
            diagnosis.findings, diagnosis.environment = logged.findings, logged.environment
        elif logged.cause != diagnosis.cause or builder not in (diagnosis.environment.builder or ""):
            diagnosis.notes.append(
                f"The log, from {builder}, shows {logged.cause}. The result above holds only for "
                f"{diagnosis.environment.builder}; `trtdoctor analyze` explains the log itself."
            )


def read_origin(source: str, allow_plugins: bool) -> Origin:
    """A command is read as data, and never run."""
    from ..log import read_log
    from ..log.facts import find_command
    from ..log.source import file_chunks
    from .analyze import diagnosis_of, judge_builds

    if not os.path.exists(source):
        words = find_command(source) or (["trtexec", *split_command(source)] if source.startswith("--") else [])
        if not words:
            raise DoctorError(f"--from takes a log file or a trtexec command, and '{source[:60]}' is neither.")
        return Origin(read_flags(words[1:]).model, words[1:])
    log = read_log(file_chunks(source))
    if not log.builds:
        raise DoctorError(f"{source} is empty; give a log that holds the trtexec command.")
    verdict, runs = judge_builds(log)
    facts = verdict.case.log.facts
    if not facts.settings_known and not facts.model:
        raise DoctorError(
            f"{source} holds no trtexec command; give the model and its flags, or run `trtdoctor analyze`."
        )
    settings, notes = _trusted(facts.settings, allow_plugins)
    beside = Path(source).parent / (facts.model or "")
    model = str(beside) if facts.model and not os.path.exists(facts.model) and beside.is_file() else facts.model
    analysis = diagnosis_of(verdict, runs)
    analysis.log = os.path.abspath(source)
    # The flags are written afresh, so that they keep the meaning that they had for the log's version.
    return Origin(model, settings.to_args(), notes + facts.traps, analysis)


def _trusted(settings: BuildSettings, allow_plugins: bool) -> tuple[BuildSettings, list[str]]:
    """A log may be a stranger's, and loading a plugin runs its code."""
    plugins = [value for name, value in settings.options if name in PLUGIN_FLAGS]
    notes = []
    if plugins and not allow_plugins:
        settings = settings.without(*PLUGIN_FLAGS)
        notes.append(
            f"The log names the plugin library {listing(plugins)}, which was not loaded; --allow-plugins loads it."
        )
    if settings.has("remoteAutoTuningConfig"):
        notes.append("The log's --remoteAutoTuningConfig was left out, since it connects to another machine.")
    return settings.without("remoteAutoTuningConfig"), notes
