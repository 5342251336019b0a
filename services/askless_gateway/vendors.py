"""What an external annotator sees of a task. Every way out for a task passes through here."""

from askless.api.people import Leases
from askless.privacy.masking import mask_texts
from askless.v1 import store_pb2 as pb

# Parsed by askless, so they hold a number and a day and nothing else.
_NEVER_PERSONAL = ("amount", "date")


def as_shown(message: pb.Leased) -> Leases:
    leases = Leases.model_validate_json(message.leases)
    if not (message.external and leases.tasks):
        return leases
    fields = [
        (task.fields, name)
        for task in leases.tasks
        for name, value in task.fields.items()
        if name not in _NEVER_PERSONAL and value is not None
    ]
    texts = [task.text for task in leases.tasks] + [str(own[name]) for own, name in fields]
    masked = iter(mask_texts(texts))
    for task in leases.tasks:
        task.text = next(masked)
    for own, name in fields:
        own[name] = next(masked)
    return leases
