"""Storing an upload, and asking for a job."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack
from typing import Any

from askless.api.files import Job
from askless.errors import UnavailableError
from askless.files.options import ReadOptions
from askless.runtime.logs import describe_crash
from askless.runtime.storage import UPLOAD_FILE
from askless.v1 import store_pb2 as pb
from askless_gateway.access import Caller, as_document


async def store_upload(
    call: Caller, name: str, content: AsyncIterator[bytes], project: str | None = None
) -> pb.Upload:
    upload = await call.store.CreateUpload(pb.Upload(name=name, project=call.own_project(project)))
    try:
        with ExitStack() as writing:
            folder = writing.enter_context(call.backend.storage.write(upload.folder))
            with (folder / UPLOAD_FILE).open("wb") as file:
                async for chunk in content:
                    file.write(chunk)
            await asyncio.to_thread(writing.close)  # Making it durable is the slow part.
    except OSError as error:
        raise UnavailableError(
            f"The upload could not be stored: {describe_crash(error)}."
        ) from None
    return upload


async def submit(
    call: Caller,
    kind: str,
    project: str | None,
    *,
    uploads: Sequence[str] = (),
    options: ReadOptions | None = None,
    model_version: int | None = None,
    **params: Any,
) -> Job:
    request = pb.SubmitJobRequest(
        kind=kind,
        project=project,
        caller=call.key,
        model_version=model_version,
        params=pb.JobParams(
            uploads=[pb.Upload(id=upload) for upload in uploads],
            read_options=as_document(options),
            **params,
        ),
    )
    return Job.model_validate_json((await call.store.SubmitJob(request)).json)
