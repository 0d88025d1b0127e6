"""Embed a list of slides on one device: skip the finished, and record the failed."""

from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from histo.embedding.folder import FeatureFolder, SlideRecord, count_tiles
from histo.embedding.pipeline import ahead, write_slide_features
from histo.embedding.qc import draw_qc
from histo.embedding.readers import Helpers
from histo.embedding.settings import EmbedSettings
from histo.encoders.encoder import Encoder, load_encoder
from histo.features.store import feature_path, read_attrs
from histo.hardware import cpu_count
from histo.slides.grid import Cell, TileGrid, plan_tiles
from histo.slides.reader import Slide
from histo.slides.regions import read_regions
from labels.core.errors import InputError
from labels.core.files import digest, fingerprint
from labels.core.progress import note, warn

MOST_HELPERS = 32
"""More would only wait for the GPU, and each takes memory."""


@dataclass(frozen=True)
class Share:
    """The slides that one process embeds."""

    slides: dict[str, Path]
    out: Path
    settings: EmbedSettings
    slide_mpp: float | None = None
    regions: dict[str, Path] | None = None
    threads: int | None = None

    def region_file(self, slide_id: str) -> Path | None:
        """The slide's GeoJSON, if the run is limited to regions."""
        if self.regions is None:
            return None
        if slide_id not in self.regions:
            raise InputError(
                self.slides[slide_id],
                problem=f"--regions has no {slide_id}.geojson",
                fix="Export its annotations under that name, or embed it in a run without --regions.",
            )
        return self.regions[slide_id]


@dataclass
class _Plan:
    """A slide as far as it got before needing the encoder."""

    record: SlideRecord
    slide: Slide | None = None
    grid: TileGrid | None = None


def embed_share(share: Share, device: str) -> list[SlideRecord]:
    """Embed each slide. While one is with the encoder, the next is opened and its tissue found."""
    worker, records, skipped = _Worker(share, device), [], 0
    with closing(worker.helpers), closing(ahead(worker.plan, share.slides, threads=1)) as plans:
        for number, plan in enumerate(plans, start=1):
            record = worker.finish(plan)
            records.append(record)
            place = f"[{number}/{len(share.slides)}] {record.slide_id}"
            if record.status == "failed":
                warn(f"{place}: {record.problem}.\n{record.fix}")
            elif plan.grid is None:
                skipped += 1
            else:
                note(f"{place}: {count_tiles(record.tiles or 0)}")
    if skipped:
        note(f"{skipped:,} of {len(records):,} slides were already done with these settings.")
    return records


class _Worker:
    def __init__(self, share: Share, device: str) -> None:
        self.share, self.settings, self.device = share, share.settings, device
        self.folder = FeatureFolder(share.out)
        self.threads = share.threads or cpu_count()
        self.helpers = Helpers()

    @cached_property
    def encoder(self) -> Encoder:
        """Loaded only once a slide needs it."""
        settings = self.settings
        return load_encoder(
            settings.source,
            precision=settings.precision,
            device=self.device,
            tile_px=settings.tile_px,
            threads=self.threads,
        )

    def plan(self, slide_id: str) -> _Plan:
        path, settings = self.share.slides[slide_id], self.settings
        plan = _Plan(SlideRecord(slide_id, "pending", str(path), settings=settings.key()))
        try:
            slide = plan.slide = Slide(path, self.share.slide_mpp)
            outline = self.share.region_file(slide_id)
            inputs = [fingerprint(path), slide.width, slide.mpp, outline and fingerprint(outline)]
            key = digest([settings.identity(), inputs])
            mpp_from = "file" if slide.file_mpp else "--slide-mpp" if slide.mpp else None
            plan.record = replace(plan.record, slide_mpp=slide.mpp, mpp_from=mpp_from, fingerprint=key)
            if self.folder.is_finished(slide_id, key):
                return plan
            self.folder.require_replaceable(slide_id)
            regions = read_regions(outline, (slide.bounds_x, slide.bounds_y)) if outline else None
            plan.grid = plan_tiles(slide, settings.mpp, settings.tile_px, settings.tissue, regions)
        except InputError as error:
            plan.record = _failed(plan.record, error)
        return plan

    def finish(self, plan: _Plan) -> SlideRecord:
        record, slide, grid = plan.record, plan.slide, plan.grid
        with self.folder.slide_lock(record.slide_id), slide or nullcontext():
            # An overlapping shard may have finished it while this one waited for the lock.
            if slide and grid and not self.folder.is_finished(record.slide_id, record.fingerprint):
                record = self._embed(record, slide, grid)
            if record.status == "failed" and self.folder.has_features(record.slide_id):
                record = replace(
                    record,
                    fix=f"{record.fix} Its feature file from an earlier run was kept, but is not used.",
                )
            if record.status == "pending":
                record = self._done(record)
            if (grid or record.status == "done") and (
                picture := self.folder.qc_path(record.slide_id)
            ).exists():
                record = replace(record, qc=picture.relative_to(self.share.out).as_posix())
            self.folder.save(record)
        return record

    def _embed(self, record: SlideRecord, slide: Slide, grid: TileGrid) -> SlideRecord:
        # Outside the handler below: an encoder that does not load ends the run, as no slide could use it.
        encoder, on_gpu = self.encoder, self.device != "cpu"
        self.folder.mark_unfinished()
        names = {"slide_id": record.slide_id, "fingerprint": str(record.fingerprint)}
        try:
            with self.folder.staged(feature_path(self.share.out, record.slide_id)) as scratch:
                write_slide_features(
                    scratch,
                    slide,
                    grid,
                    encoder,
                    self.settings,
                    names=names,
                    threads=min(self.threads, MOST_HELPERS) if on_gpu else self.threads,
                    helpers=self.helpers if on_gpu else None,
                    in_regions=self.share.regions is not None,
                )
                self._draw(record.slide_id, grid)
        except InputError as error:
            self._draw(record.slide_id, grid)
            return _failed(
                replace(record, pen_tiles=grid.count(Cell.PEN), blurred_tiles=grid.count(Cell.BLUR)), error
            )
        return record

    def _draw(self, slide_id: str, grid: TileGrid) -> None:
        with self.folder.staged(self.folder.qc_path(slide_id)) as scratch:
            scratch.write_bytes(draw_qc(grid))

    def _done(self, record: SlideRecord) -> SlideRecord:
        """The feature file alone says what was done, so that it is enough to resume from."""
        path = feature_path(self.share.out, record.slide_id)
        attrs = read_attrs(path)
        names = ("tiles", "pen_tiles", "blurred_tiles", "encoder", "mpp", "precision")
        return replace(record, status="done", features=path.name, **{name: attrs[name] for name in names})


def _failed(record: SlideRecord, error: InputError) -> SlideRecord:
    elsewhere = "" if error.source == record.path else f"{error.source}: "
    return replace(record, status="failed", problem=elsewhere + error.problem, fix=error.fix)
