"""The first step of a round. It takes the snapshot that the other two work from."""

from askless.learning import cycle
from askless.learning.snapshot import IS_ANSWER
from askless.loading.evidence import to_snapshot
from askless.loading.learning import MODEL_FOLDER, load_pool
from askless.loading.rounds import save_snapshot
from askless.runtime.jobs.runner import Work
from askless.v1 import store_pb2 as pb


def fit(work: Work) -> pb.JobOutput:
    stored = work.store.GetSnapshot(pb.SnapshotRequest(project=work.job.project))
    snapshot = to_snapshot(stored)
    model = cycle.fit(load_pool(work.storage, stored.manifest), snapshot)
    (work.out / MODEL_FOLDER).mkdir()
    model.save(work.out / MODEL_FOLDER)
    save_snapshot(work.out, stored)
    learned_from = cycle.without_audit(snapshot)
    version = pb.ModelVersion(
        method=snapshot.options.method,
        sequence=stored.sequence,
        answers=learned_from.answers.filter(IS_ANSWER).height,
        lookups=learned_from.lookups.height,
        space_folder=stored.manifest.space_folder,
        rule_systems=[rules.id for rules in snapshot.rule_systems],
    )
    return pb.JobOutput(model=version)
