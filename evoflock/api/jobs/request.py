"""What a job is to compute, a run or a comparison: checked where it is submitted, and started where it lands."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evoflock.api.compare.spec import collect_comparison, is_comparison
from evoflock.api.spec import IN_MEMORY, PATHS, Spec, collect, read_spec
from evoflock.cluster.jobs.files import JobFiles
from evoflock.cluster.settings import ClusterSettings, Node
from evoflock.search.errors import InputError
from evoflock.search.space.forms import has_object
from evoflock.search.store.folder import SPEC

if TYPE_CHECKING:
    from evoflock.api.assembly.prepare import Prepared

Source = str | Path | Mapping[str, Any]
NodesFor = Callable[[ClusterSettings], Sequence[Node]]
"""The nodes that a job with such workers will have, as far as they are known."""


@dataclass(frozen=True)
class JobRequest:
    folder: Path | None
    toml: bytes
    """The settings as given. Defaults may depend on the device, so the job fills them in."""
    device: str
    samples: Sequence["Prepared"]
    remarks: Sequence[str]
    """On what it asks for and cannot use."""

    def files(self) -> Iterator[Path]:
        """The data, the user's code, and the modules beside it."""
        from evoflock.cluster.shipping import sources

        for each in self.samples:
            yield from (Path(each.spec.data[key]) for key in PATHS if each.spec.data.get(key))
            code = each.source_files()
            yield from sources(code).values() if code else ()

    def folders(self) -> list[Path]:
        """Where the user's commands run."""
        return [Path(each.spec.workdir) for each in self.samples if each.spec.workdir]


def _source(spec: Source, out: str | Path | None, keywords: Mapping[str, Any]) -> tuple[Source, JobFiles | None]:
    """Where the settings are, and the run folder if one is named."""
    if not (isinstance(spec, str | Path) and Path(spec).expanduser().is_dir()):
        files = None if out is None else JobFiles(out)
        begun = files and files.folder.holds_run() and files.folder.header()
        # A comparison may come again with more strategies or seeds.
        if files and begun and not (begun.comparison and is_comparison(collect(spec, keywords))):
            raise InputError(f"{files.folder.path} already holds a run. To go on, submit that folder, not the spec.")
        return spec, files
    files = JobFiles(spec)
    if out is not None and JobFiles(out).path != files.path:
        raise InputError(f"The run in {files.folder.path} goes on in its own folder. Leave out --out.")
    if files.settings.exists() and not files.folder.holds_run():
        return files.settings, files
    files.folder.header()
    return files.folder.path / SPEC, files


def _unused(run: "Prepared", nodes: Sequence[Node]) -> list[str]:
    spec, cluster = run.spec, run.cluster
    places = cluster.places(spec.device, nodes)
    remarks = run.shortfall(places if spec.workers == "auto" else min(places, spec.workers))
    if spec.device == "cpu" and (gpus := sum(node.gpus for node in nodes)):
        remarks.append(f"This search runs on the cores, and leaves {gpus:g} GPU(s) unused unless the device is cuda.")
    return remarks


def check_request(
    spec: Source, out: str | Path | None, keywords: Mapping[str, Any], nodes_for: NodesFor = lambda _: ()
) -> JobRequest:
    """Read the data and import the user's code, so that a mistake costs no wait in a queue."""
    from evoflock.api.assembly.prepare import prepare
    from evoflock.api.resuming.reopen import reopen

    source, files = _source(spec, out, keywords)
    begun = files is not None and files.folder.holds_run()
    if files and not begun:
        files.folder.check_free()
    # The spec's workers and address describe where it was tried. The job uses all that it is given.
    keywords = {"workers": "auto", **keywords}
    comparison = is_comparison(collect(source, keywords))
    settings = (collect_comparison if comparison else collect)(source, keywords)
    settings.pop("address", None)
    device = settings.get("device", "auto")
    cluster = ClusterSettings.parse(settings.get("cluster", {}), "cluster")
    nodes, remarks = nodes_for(cluster), list[str]()
    given: Spec
    if comparison:
        from evoflock.api.compare.start import check

        design = check(settings | {"device": "cpu" if device == "auto" else device})
        given, samples = type(design.spec).parse(settings), design.samples
    else:
        samples = [reopen(files.folder, keywords) if files and begun else prepare(settings, nodes)]
        remarks = _unused(samples[0], nodes)
        # Float, Int and Choice are written as a spec writes them.
        space = {name: samples[0].spec.space.get(name, value) for name, value in settings.get("space", {}).items()}
        given = Spec.parse(settings | {"space": space})
    if IN_MEMORY.encode() in (toml := given.to_toml()) or (not begun and has_object(given.space)):
        raise InputError("A job cannot be given Python objects. Put data in a file, and name code as FILE.py:NAME.")
    return JobRequest(files.folder.path if files else None, toml, device, samples, remarks)


def run_request(files: JobFiles, address: str | None, spent_s: float) -> None:
    """`spent_s` is what earlier starts of this job have used of the spec's timeout."""
    from evoflock.api.run import resume, run

    settings, path = read_spec(files.settings), files.folder.path
    if is_comparison(settings):
        from evoflock.api.compare.start import compare

        compare(settings, out=path, address=address)
    elif files.folder.holds_run():
        if "timeout" in settings:
            settings["timeout"] = max(1e-3, settings["timeout"] - spent_s)
        resume(path, address=address, **settings)
    else:
        run(settings, out=path, address=address)
