"""The API's reference, drawn from its OpenAPI description."""

import json
from collections import defaultdict
from typing import Any

from fastapi import Request, Response

from askless_gateway.access import ANY_KEY, ROLES, allow
from askless_gateway.web.rendering import page_router, render

router = page_router()


@router.get("/docs", **allow(*ANY_KEY))
def reference_page(request: Request) -> Response:
    openapi = request.app.openapi()
    schemas = openapi["components"]["schemas"]
    by_tag = defaultdict(list)
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            by_tag[operation["tags"][0]].append(
                operation | {"path": path, "method": method.upper(), "roles": operation[ROLES]}
            )

    def example_of(schema: dict[str, Any]) -> str | None:
        examples = schemas.get(schema.get("$ref", "").rpartition("/")[2], {}).get("examples")
        return json.dumps(examples[0], indent=2, ensure_ascii=False) if examples else None

    return render(
        request,
        "reference.html",
        version=openapi["info"]["version"],
        by_tag=by_tag,
        schemas=schemas,
        example_of=example_of,
    )
