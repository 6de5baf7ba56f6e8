"""What the UI shows of a run. Each artifact is made once, and then kept up to date."""

from base64 import b64encode
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate

from sgpo.project import Project
from sgpo.report import markdown
from sgpo.report.progress import progress_of
from sgpo.report.summary import summarise
from sgpo.report.words import subject_line
from sgpo.store.records import Round, Run


class Artifacts:
    def __init__(self, project: Project, run_id: str, flow_run: UUID) -> None:
        self._project, self._run_id, self._flow_run = project, run_id, flow_run
        self._shown: dict[str, tuple[UUID, object, str]] = {}

    def show_progress(self, client: SyncPrefectClient) -> None:
        progress = progress_of(self._project.database, self._run())
        self._show(client, "progress", "progress", round(100 * progress.done, 1), str(progress))

    def show_all(self, client: SyncPrefectClient) -> None:
        from sgpo.report.curve import score_curve  # noqa: PLC0415 - slow to import

        project, run = self._project, self._run()
        summary = summarise(project, run)
        curve = b64encode(score_curve(summary, project.database.find(Round, run=run.id))).decode()
        patch = project.snapshots.patch(run.baseline, run.incumbent)
        self.show_progress(client)
        for name, kind, data, description in (
            (
                "archive",
                "markdown",
                markdown.archive(summary, run.archive),
                "Parents to go on from",
            ),
            ("candidates", "markdown", markdown.candidates(summary), "Every edit, and its fate"),
            ("patch", "markdown", markdown.patch(patch), "Your version against the incumbent"),
            ("score", "image", f"data:image/png;base64,{curve}", "The score, round by round"),
            ("verdict", "markdown", markdown.verdict(summary), subject_line(summary)),
        ):
            self._show(client, name, kind, data, description)

    def _run(self) -> Run:
        return self._project.database.one(Run, id=self._run_id)

    def _show(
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
