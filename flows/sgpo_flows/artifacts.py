"""What the UI shows of a run. Each artifact is made once, and then kept up to date."""

from base64 import b64encode
from time import monotonic
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate

from sgpo.project import Project
from sgpo.report import markdown
from sgpo.report.progress import Progress, progress_of
from sgpo.report.summary import summarise
from sgpo.report.summary_text import subject_line
from sgpo.report.timeline import load_timeline
from sgpo.store.records import Run

REDRAW_SECONDS = 20


class Board:
    """The artifacts of one flow run."""

    def __init__(self, project: Project, flow_run: UUID) -> None:
        self._project, self._flow_run = project, flow_run
        self._shown: dict[str, tuple[UUID, object, str]] = {}

    def show(
        self, client: SyncPrefectClient, name: str, kind: str, data: object, description: str
    ) -> None:
        if not (shown := self._shown.get(name)):
            # One key for all of a harness's runs gives the Artifacts page its history.
            made = ArtifactCreate(
                key=f"{name}-{self._project.name}",
                type=kind,
                data=data,
                description=description,
                flow_run_id=self._flow_run,
            )
            shown = client.create_artifact(made).id, data, description
        elif shown[1:] != (data, description):
            client.update_artifact(shown[0], ArtifactUpdate(data=data, description=description))
        self._shown[name] = shown[0], data, description

    def show_progress(self, client: SyncPrefectClient, name: str, progress: Progress) -> None:
        self.show(client, name, "progress", round(100 * progress.done, 1), str(progress))

    def show_image(self, client: SyncPrefectClient, name: str, png: bytes, about: str) -> None:
        self.show(client, name, "image", f"data:image/png;base64,{b64encode(png).decode()}", about)


class Artifacts:
    """Those of a run."""

    def __init__(self, project: Project, run_id: str, flow_run: UUID) -> None:
        self._project, self._run_id, self._board = project, run_id, Board(project, flow_run)
        self._drawn_at, self._drawn_round = -float("inf"), 0

    def refresh(self, client: SyncPrefectClient) -> None:
        run = self._run()
        if run.rounds_done == self._drawn_round or monotonic() < self._drawn_at + REDRAW_SECONDS:
            self._board.show_progress(client, "progress", progress_of(self._project.database, run))
        else:
            self.show_all(client)
            self._drawn_at, self._drawn_round = monotonic(), run.rounds_done

    def show_all(self, client: SyncPrefectClient) -> None:
        from sgpo.report.charts.run import score_chart  # noqa: PLC0415 - slow to import

        project, board, run = self._project, self._board, self._run()
        summary = summarise(project, run)
        curve = score_chart(load_timeline(project.database, run)).png()
        patch = project.snapshots.patch(run.baseline, run.incumbent)
        board.show_progress(client, "progress", progress_of(project.database, run))
        board.show_image(client, "score", curve, "The score, against the budget spent")
        for name, text, description in (
            ("archive", markdown.archive(summary, run.archive), "Parents to go on from"),
            ("candidates", markdown.candidates(summary), "Every edit, and its fate"),
            ("patch", markdown.patch(patch), "Your version against the incumbent"),
            ("verdict", markdown.verdict(summary), subject_line(summary)),
        ):
            board.show(client, name, "markdown", text, description)

    def _run(self) -> Run:
        return self._project.database.one(Run, id=self._run_id)
