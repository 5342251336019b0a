"""Keys. An admin of one project manages that project's keys alone."""

from typing import Annotated

from fastapi import Path, Request

from askless.api.access import IssuedKey, Key, Keys, Link, NewKey, NewLink, Rotation
from askless.errors import ForbiddenError
from askless_gateway.access import ANY_KEY, Call, Who, allow, guarded_router
from askless_gateway.addresses import is_this_machine

router = guarded_router("keys")

KeyId = Annotated[str, Path(max_length=100)]
_AT_ONCE = Rotation()
_PLAIN = NewLink()


@router.get("/me", **allow(*ANY_KEY))
async def get_own_key(call: Call) -> Key:
    return await call.ask(call.store.GetOwnKey, Key)


@router.post("/keys", status_code=201, **allow(Who.ADMIN))
async def create_key(call: Call, body: NewKey) -> IssuedKey:
    if not call.may_see(body.project):
        raise ForbiddenError("Your key can make keys for its own project alone.")
    return await call.ask(call.store.CreateKey, IssuedKey, body=body)


@router.get("/keys", **allow(Who.ADMIN))
async def list_keys(call: Call) -> Keys:
    return await call.ask(call.store.ListKeys, Keys)


@router.post("/keys/{id}/rotate", **allow(Who.ADMIN))
async def rotate_key(call: Call, id: KeyId, body: Rotation = _AT_ONCE) -> IssuedKey:
    key = await call.ask(call.store.RotateKey, IssuedKey, body=body, name=id)
    call.backend.gatekeeper.forget_keys()
    return key


@router.delete("/keys/{id}", status_code=204, **allow(Who.ADMIN))
async def revoke_key(call: Call, id: KeyId) -> None:
    """Its links and browser sessions end with it."""
    await call.store.RevokeKey(call.passed_on(name=id))
    call.backend.gatekeeper.forget_keys()


@router.post("/keys/{id}/links", status_code=201, **allow(Who.ADMIN))
async def create_link(call: Call, id: KeyId, request: Request, body: NewLink = _PLAIN) -> Link:
    """The key's earlier links stop working. If links are off, it is the sign-in page's address."""
    base = (call.backend.settings.public_url or str(request.base_url)).rstrip("/")
    page = Link(url=f"{base}/sign-in", expires_at=None, this_machine_only=is_this_machine(base))
    asked = call.passed_on(body=body, name=id)
    if not call.backend.sign_in.allows_links(await call.store.GetKeyHolder(asked)):
        return page
    link = await call.store.CreateLink(asked)
    call.backend.gatekeeper.forget_keys()
    # Browsers never send what follows the #, so no proxy logs it.
    return Link(**dict(page, url=f"{page.url}#{link.secret}", expires_at=link.expires_at))
