"""Embed a list of slides on one device: skip the finished, and record the failed."""

from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from histo.embedding.folder import FeatureFolder, SlideRecord
from histo.embedding.pipeline import ahead, write_slide_features
from histo.embedding.qc import save_qc
from histo.embedding.settings import EmbedSettings
from histo.encoders.encoder import Encoder, load_encoder
from histo.features.store import feature_path
from histo.hardware import cpu_count
from histo.slides.grid import Cell, TileGrid, plan_tiles, require_tissue
from histo.slides.reader import Slide
from histo.slides.regions import read_regions
from labels.core.errors import InputError
from labels.core.files import digest, fingerprint
from labels.core.progress import note, warn


@dataclass(frozen=True)
class Share:
    """The slides that one process embeds."""

    slides: dict[str, Path]
    out: Path
    settings: EmbedSettings
    slide_mpp: float | None = None
    regions: dict[str, Path] | None = None
    threads: int | None = None


@dataclass
class _Plan:
    """A slide as far as it got before needing the encoder."""

    record: SlideRecord
    slide: Slide | None = None
    grid: TileGrid | None = None


def embed_share(share: Share, device: str) -> list[SlideRecord]:
    """Embed each slide. While one is with the encoder, the next is opened and its tissue found."""
    worker, records = _Worker(share, device), []
    with closing(ahead(worker.plan, share.slides, threads=1)) as plans:
        for number, plan in enumerate(plans, start=1):
            record = worker.finish(plan)
            records.append(record)
            place = f"[{number}/{len(share.slides)}] {record.slide_id}"
            if record.status == "failed":
                warn(f"{place}: {record.problem}.\n{record.fix}")
            elif record is not plan.record:
                note(f"{place}: {record.tiles:,} tiles")
    if skipped := worker.skipped:
        note(f"{skipped:,} of {len(records):,} slides were already done with these settings.")
    return records


class _Worker:
    def __init__(self, share: Share, device: str) -> None:
        self.share, self.settings, self.device = share, share.settings, device
        self.folder = FeatureFolder(share.out)
        self.threads = share.threads or cpu_count()
        self.skipped = 0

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
            outline = self._region_file(slide_id)
            inputs = [fingerprint(path), slide.width, slide.mpp, outline and fingerprint(outline)]
            key = digest([settings.identity(), inputs])
            mpp_from = "file" if slide.file_mpp else "--slide-mpp" if slide.mpp else None
            plan.record = replace(plan.record, slide_mpp=slide.mpp, mpp_from=mpp_from, fingerprint=key)
            if finished := self.folder.finished(slide_id, key):
                plan.record = finished
                return plan
            self.folder.require_replaceable(slide_id)
            regions = read_regions(outline, (slide.bounds_x, slide.bounds_y)) if outline else None
            plan.grid = plan_tiles(slide, settings.mpp, settings.tile_px, settings.tissue, regions)
            require_tissue(slide, plan.grid, settings.tissue)
        except InputError as error:
            plan.record = _failed(plan.record, error)
        return plan

    def _region_file(self, slide_id: str) -> Path | None:
        if self.share.regions is None:
            return None
        if slide_id not in self.share.regions:
            raise InputError(
                self.share.slides[slide_id],
                problem=f"--regions has no {slide_id}.geojson",
                fix="Export its annotations under that name, or embed it in a run without --regions.",
            )
        return self.share.regions[slide_id]

    def finish(self, plan: _Plan) -> SlideRecord:
        record, slide_id = plan.record, plan.record.slide_id
        try:
            if record.status == "done":
                self.skipped += 1
                self.folder.forget_failure(slide_id)
                return record
            with self.folder.working_on(slide_id) as partial:
                if record.status == "pending":
                    # An overlapping shard may have finished it while this one waited for the lock.
                    if finished := self.folder.finished(slide_id, record.fingerprint or ""):
                        return finished
                    record = self._embed(plan, partial)
                record = self._with_qc(record, plan.grid)
                self.folder.save(record)
            return record
        finally:
            if plan.slide:
                plan.slide.close()

    def _embed(self, plan: _Plan, partial: Path) -> SlideRecord:
        record, slide, grid = plan.record, plan.slide, plan.grid
        assert slide and grid and record.fingerprint
        encoder = self.encoder
        names = {"slide_id": record.slide_id, "fingerprint": record.fingerprint}
        try:
            write_slide_features(
                partial, slide, grid, encoder, self.settings, names=names, threads=self.threads
            )
        except InputError as error:
            return _failed(record, error)
        self.folder.publish_features(record.slide_id, partial)
        return replace(
            record,
            status="done",
            tiles=grid.count(Cell.TISSUE),
            encoder=self.settings.source.identity,
            mpp=self.settings.mpp,
            precision=encoder.backend.precision,
            features=feature_path(self.share.out, record.slide_id).name,
        )

    def _with_qc(self, record: SlideRecord, grid: TileGrid | None) -> SlideRecord:
        if grid is None:
            return record
        picture = self.folder.qc_path(record.slide_id)
        save_qc(grid, picture, self.folder.preview_path(record.slide_id))
        return replace(
            record,
            pen_tiles=grid.count(Cell.PEN),
            blurred_tiles=grid.count(Cell.BLUR),
            qc=picture.relative_to(self.share.out).as_posix(),
        )


def _failed(record: SlideRecord, error: InputError) -> SlideRecord:
    elsewhere = "" if error.source == record.path else f"{error.source}: "
    return replace(record, status="failed", problem=elsewhere + error.problem, fix=error.fix)
