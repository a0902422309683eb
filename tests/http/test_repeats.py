"""A request that is sent again under its key is carried out once."""

import re

import anyio
import pytest

from onceward import Refusal
from onceward_plugins.http import Reply
from onceward_plugins.http.repeats import MAX_KEPT
from tests.http.samples import serving_routes, sign_in
from tests.support.web import ADMIN_TOKEN, serving

pytestmark = pytest.mark.anyio

KEY = {"idempotency-key": "one"}


def counting(folder, done):
    async def count(body: bytes) -> object:
        done.append(body)
        number = len(done)
        await anyio.sleep(0.05 if body == b"slow" else 0)
        if body == b"refuse":
            raise Refusal("NOT_SUPPORTED", "No.")
        return Reply(b"%d" % number, filename="export") if body == b"export" else number

    def add(web):
        web.add_route("POST", "/count", count, roles=("admin",))
        web.add_route("POST", "/open", count, roles="anyone")

    return serving_routes(folder, add)


async def test_a_form_acts_once_without_any_script_and_again_when_opened_again(tmp_path):
    async with serving(tmp_path) as site:
        owner = await sign_in(site, ADMIN_TOKEN)
        for made in (1, 2):
            page = (await owner.get("/credentials")).text
            hidden = re.findall(r'name="(csrf|idempotency-key)" value="(\w+)"', page)
            form = dict(hidden, name="hall")
            first, second = [await owner.post("/credentials", data=form) for _ in range(2)]
            (token,) = set(re.findall(r"ow_[\w-]+", first.text))
            assert token in second.text
            assert len(site.web.credentials.all()) == made


async def test_a_repeat_waits_for_the_first_and_gets_its_answer(tmp_path):
    done, answers = [], []

    async def send(site):
        answers.append((await site.admin.post("/count", content=b"slow", headers=KEY)).json())

    async with counting(tmp_path, done) as site, anyio.create_task_group() as tasks:
        for _ in range(3):
            tasks.start_soon(send, site)
    assert (done, answers) == ([b"slow"], [1, 1, 1])


async def test_only_the_same_request_from_the_same_sender_is_a_repeat(tmp_path):
    async with counting(tmp_path, []) as site:
        other = await site.client("admin", "other")
        answers = [
            await site.admin.post("/count", content=b"a", headers=KEY),
            await site.admin.post("/count", content=b"b", headers=KEY),
            await site.admin.post("/count", content=b"a", headers={"idempotency-key": "two"}),
            await site.admin.post("/count", content=b"a"),
            await site.admin.post("/count", content=b"a"),
            await site.anonymous.post("/open", content=b"a", headers=KEY),
            await site.anonymous.post("/open", content=b"a", headers=KEY),
            await other.post("/count", content=b"a", headers=KEY),
        ]
        assert [each.json() for each in answers] == [1, 2, 3, 4, 5, 6, 7, 8]
        await site.host.ask("tokens.revoke", object, name="other")
        assert (await other.post("/count", content=b"a", headers=KEY)).status_code == 401


async def test_a_refusal_and_a_download_are_not_remembered(tmp_path):
    done, bodies = [], [b"refuse", b"refuse", b"export", b"export"]
    async with counting(tmp_path, done) as site:
        for body in bodies:
            await site.admin.post("/count", content=body, headers=KEY)
    assert done == bodies


async def test_a_resend_that_may_have_been_forgotten_is_refused(tmp_path):
    done, resent = [], KEY | {"x-onceward-resent-after": "60"}
    async with counting(tmp_path, done) as site:
        await site.admin.post("/count", headers=KEY)
        assert (await site.admin.post("/count", headers=resent)).json() == 1
        for number in range(MAX_KEPT):
            await site.admin.post("/count", headers={"idempotency-key": str(number)})
        assert (await site.admin.post("/count", headers=resent)).status_code == 409
    async with counting(tmp_path, done) as site:
        refused = await site.admin.post("/count", headers=resent)
    assert refused.json()["failure_code"] == "REQUEST_CONFLICT"
    assert len(done) == 1 + MAX_KEPT
