"""Classes, which can change while a project runs."""

from fastapi import Request

from askless.api.projects import Class, ClassChange, ClassList, ClassMerge, NewClass
from askless.files.lists import read_classes
from askless_gateway.access import ANY_KEY, Call, PathId, ProjectName, Who, allow, guarded_router
from askless_gateway.bodies import FILE_BODY, FileName, read_small_file

router = guarded_router("classes")


@router.get("/projects/{project}/classes", **allow(*ANY_KEY))
async def list_classes(call: Call, project: ProjectName) -> ClassList:
    return await call.ask(call.store.ListClasses, ClassList, project)


@router.post("/projects/{project}/classes", status_code=201, **allow(Who.ADMIN))
async def add_class(call: Call, project: ProjectName, body: NewClass) -> Class:
    return await call.ask(call.store.AddClass, Class, project, body)


@router.patch("/projects/{project}/classes/{id}", **allow(Who.ADMIN))
async def change_class(call: Call, project: ProjectName, id: PathId, body: ClassChange) -> Class:
    """The old name keeps working in answers and rule systems."""
    return await call.ask(call.store.ChangeClass, Class, project, body, id=id)


@router.post("/projects/{project}/classes/{id}/merge", **allow(Who.ADMIN))
async def merge_class(call: Call, project: ProjectName, id: PathId, body: ClassMerge) -> Class:
    """Its answers and its name count for the other class from now on."""
    return await call.ask(call.store.MergeClass, Class, project, body, id=id)


@router.post("/class-lists", **allow(Who.ADMIN, **FILE_BODY))
async def read_class_list(request: Request, name: FileName = "classes") -> ClassList:
    """Reads a file of classes, for `create_project`. Nothing is stored."""
    classes = await read_small_file(request, name, read_classes)
    return ClassList(classes=[Class.model_validate(info, from_attributes=True) for info in classes])
