"""A project as the working services see it: its catalog, and where its files are."""

from sqlalchemy import select

from askless.errors import NotFoundError
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.erasure.tables import ErasedAccount
from askless_store.imports.queries import imports_of
from askless_store.imports.tables import Import
from askless_store.lookups.queries import rule_system_message, rule_systems_of
from askless_store.models.operations import model_message, serving_model
from askless_store.models.tables import Model
from askless_store.projects.class_list import class_list
from askless_store.projects.tables import Project
from askless_store.queries import rows_of
from askless_store.registry import reads
from askless_store.rounds.tables import Artifact


@reads
def get_catalog(db: Db, project: Project) -> pb.Catalog:
    return catalog_of(db, project)


@reads
def get_latest_fitted(db: Db, request: pb.Empty) -> pb.Catalog:
    project = db.scalar(select(Project).join(Model).order_by(Model.created_at.desc()).limit(1))
    if project is None:
        raise NotFoundError("No project has a model.")
    return catalog_of(db, project)


@reads
def get_manifest(db: Db, project: Project) -> pb.Manifest:
    return manifest_of(db, project)


def catalog_of(db: Db, project: Project) -> pb.Catalog:
    rule_systems, model = rule_systems_of(db, project), serving_model(db, project)
    return pb.Catalog(
        name=project.name,
        budget=project.budget,
        options=project.settings.options.model_dump_json(),
        guidelines=project.settings.guidelines,
        share_when=project.settings.share_when,
        classes=class_list(db, project).rows,
        rule_systems=map(rule_system_message, rule_systems),
        model=model_message(model, rule_systems) if model else None,
    )


def manifest_of(db: Db, project: Project) -> pb.Manifest:
    artifacts = rows_of(db, Artifact, project)
    sharing = (
        project.preparation.sharing_items == project.next_item
        and project.preparation.sharing_folder
    )
    return pb.Manifest(
        project=catalog_of(db, project),
        imports=map(_import_message, imports_of(db, project)),
        space_folder=project.preparation.space_folder or "",
        feature_folders=[row.folder for row in artifacts if row.rule_system_id is None],
        coverage=[
            pb.Coverage(
                rule_system=rules.number,
                folders=[row.folder for row in artifacts if row.rule_system_id == rules.id],
            )
            for rules in rule_systems_of(db, project)
            if rules.covers_pool
        ],
        sharing_folder=sharing or "",
        next_item=project.next_item,
        account_salt=project.folder,
        erased_accounts=[row.digest for row in rows_of(db, ErasedAccount, project)],
    )


def _import_message(row: Import) -> pb.Import:
    return pb.Import(
        id=row.id,
        name=row.name,
        first_item=row.first_item,
        items=row.items,
        folder=row.folder,
        digest=row.digest,
        columns=row.columns,
        layout=row.layout,
        removed=row.removed,
    )
