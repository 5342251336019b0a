"""The second step of a round."""

from askless.learning import cycle
from askless.loading.evidence import to_snapshot
from askless.loading.learning import load_model, load_pool
from askless.loading.rounds import load_snapshot, save_ranking
from askless.runtime.jobs.runner import Work
from askless.v1 import store_pb2 as pb


def rank(work: Work) -> pb.JobOutput:
    stored = load_snapshot(work.storage.read(work.params.model.folder))
    model = load_model(work.storage, work.params.model)
    pool = load_pool(work.storage, stored.manifest)
    save_ranking(work.out, cycle.rank(model, pool, to_snapshot(stored)))
    return pb.JobOutput()
