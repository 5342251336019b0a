import pytest

from askless.synthetic import keyword_table

KEYWORDS = {
    "kind": "keywords",
    "keywords": [{"pattern": word, "label": label} for word, label in keyword_table().iter_rows()],
}


@pytest.fixture
def finished(system, tmp_path):
    """A project with a free keyword table that has spent its budget."""
    project = system.new_project(tmp_path, rule_systems=[{"name": "table", "spec": KEYWORDS}])
    project.ann = project.annotator()
    project.admin.start()
    project.asked = project.work(project.ann)
    return project
