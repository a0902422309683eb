"""What a stranger's plugin gets from `Web`."""

import pytest
from msgspec import Struct

from onceward import Refusal
from onceward_plugins.http import Call, HttpError, Page, Redirect, Reply
from tests.http.samples import csrf_of, serving_routes, sign_in
from tests.support.web import ADMIN_TOKEN

pytestmark = pytest.mark.anyio
ADMIN = ("admin",)


class Note(Struct, forbid_unknown_fields=True):
    text: str


class Options(Struct):
    copies: int = 1


class Complaint(Struct):
    error: str


async def keep(call: Call, number: int, body: Note, query: Options) -> Reply[list[str]]:
    """Keep a note."""
    return Reply([f"{call.caller} {number} {body.text}"] * query.copies, 201)


def complain(error: HttpError) -> Complaint:
    return Complaint(error.code)


async def test_a_route_is_typed_by_its_handler_and_described_by_it(tmp_path):
    async def prune() -> None:
        pass

    def add(web):
        web.add_route("POST", "/notes/{number}", keep, roles=ADMIN)
        web.add_route("POST", "/notes/prune", prune, roles=ADMIN)

    async with serving_routes(tmp_path, add) as site:
        answer = await site.admin.post("/notes/7?copies=2", json={"text": "a"})
        assert (answer.status_code, answer.json()) == (201, ["api:admin 7 a"] * 2)
        assert (await site.admin.post("/notes/prune")).status_code == 204
        for path in ("/notes/x", "/notes/" + "9" * 19, "/notes/7/"):
            assert (await site.admin.post(path, json={"text": "a"})).status_code == 404
        assert (await site.admin.get("/notes/7")).headers["allow"] == "POST"

        document = (await site.anonymous.get("/openapi.json")).json()
        operation = document["paths"]["/notes/{number}"]["post"]
        assert (operation["summary"], operation["x-roles"]) == ("Keep a note.", ["admin"])
        assert [each["name"] for each in operation["parameters"]] == ["number", "copies"]
        assert document["components"]["schemas"]["Note"]["required"] == ["text"]
        assert "/sign-in" not in document["paths"]


async def test_an_answer_may_be_either_of_two_structs(tmp_path):
    async def either() -> Note | Complaint:
        return Note("a")

    async with serving_routes(
        tmp_path, lambda web: web.add_route("GET", "/x", either, roles=ADMIN)
    ) as site:
        answer = (await site.anonymous.get("/openapi.json")).json()["paths"]["/x"]["get"][
            "responses"
        ]
        assert len(answer["200"]["content"]["application/json"]["schema"]["anyOf"]) == 2


async def test_a_route_has_its_own_errors_limit_and_origins(tmp_path):
    def add(web):
        web.add_route(
            "POST",
            "/notes/{number}",
            keep,
            roles=ADMIN,
            error=complain,
            max_body_bytes=20,
            origins=lambda: ["http://panel.example"],
        )

    async with serving_routes(tmp_path, add) as site:
        answer = await site.admin.post("/notes/1", json={"text": "x" * 20})
        assert answer.json() == {"error": "BODY_TOO_LARGE"}
        for origin, allowed in (("http://panel.example",) * 2, ("http://other.example", None)):
            asking = {"origin": origin, "access-control-request-method": "POST"}
            answer = await site.anonymous.options("/notes/1", headers=asking)
            assert answer.headers.get("access-control-allow-origin") == allowed
            answer = await site.anonymous.post("/notes/1", headers={"origin": origin})
            assert answer.json() == {"error": "UNAUTHENTICATED"}
            assert answer.headers.get("access-control-allow-origin") == allowed
            assert "access-control-allow-credentials" not in answer.headers
            answer = await site.anonymous.options("/v1/jobs", headers=asking)
            assert "access-control-allow-origin" not in answer.headers


async def test_bytes_go_up_and_come_down_under_a_safe_name(tmp_path):
    async def twice(body: bytes) -> Reply[bytes]:
        async def chunks():
            yield body
            yield body

        return Reply(chunks(), media_type="image/jpeg", filename='a"\r\né.jpg')

    async with serving_routes(
        tmp_path, lambda web: web.add_route("PUT", "/x", twice, roles=ADMIN)
    ) as site:
        answer = await site.admin.put("/x", content=b"\xff\xd8")
        assert (answer.content, answer.headers["content-type"]) == (b"\xff\xd8" * 2, "image/jpeg")
        assert answer.headers["content-disposition"].endswith("''a%22%0D%0A%C3%A9.jpg")


async def test_a_handlers_bug_is_logged_without_its_message(tmp_path, caplog):
    async def broken(body: Note) -> None:
        raise KeyError(body.text)

    async with serving_routes(
        tmp_path, lambda web: web.add_route("POST", "/x", broken, roles=ADMIN)
    ) as site:
        answer = await site.admin.post("/x", json={"text": "049381"})
    assert (answer.status_code, answer.json()["failure_code"]) == (500, "PLUGIN_FAILED")
    assert "POST /x raised KeyError" in caplog.text
    assert "049381" not in caplog.text + answer.text


@pytest.mark.parametrize(
    ("path", "options", "words"),
    [
        ("/x/{number}", {"roles": ()}, "roles must be"),
        ("/x/{number}", {"roles": "admin"}, "roles must be"),
        ("/x/{number}", {"roles": ADMIN, "guest": True}, "authenticates itself"),
        ("/x", {"roles": ADMIN}, "nothing supplies the parameter number"),
    ],
)
async def test_a_route_that_is_declared_wrongly_names_its_plugin(tmp_path, path, options, words):
    async with serving_routes(
        tmp_path, lambda web: web.add_route("POST", path, keep, **options)
    ) as site:
        assert words in (await site.host.ask("faults", dict))["extra"]
        assert (await site.anonymous.get("/healthz")).status_code == 200


async def test_a_plugins_page_joins_the_shell_and_escapes_text(tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/a.html").write_text(
        '{% extends "http/page.html" %}{% block title %}{{ text }}{% endblock %}'
        "{% block content %}{{ text | prose }}{% endblock %}"
    )
    (tmp_path / "static").mkdir()
    (tmp_path / "static/a.js").write_text("1")

    async def show() -> Page:
        return Page("extra/a.html", text="</title><i>`<i>`")

    async def save(form: Note) -> Redirect:
        if form.text == "bad":
            raise Refusal("INVALID_REQUEST", "Not <i>that.")
        return Redirect("/notes", f"Saved {form.text}")

    def add(web):
        web.add_assets("extra", tmp_path)
        web.add_page("GET", "/notes", show, roles=ADMIN)
        web.add_page("POST", "/notes", save, roles=ADMIN)
        web.add_navigation("Notes", "/notes")

    async with serving_routes(tmp_path, add) as site:
        browser = await sign_in(site, ADMIN_TOKEN)
        form = {"csrf": await csrf_of(browser), "text": "<i>"}
        page = await browser.post("/notes", data=form, follow_redirects=True)
        assert "Saved &lt;i&gt;" in page.text and "<i>" not in page.text
        assert '<a href="/notes" aria-current="page">Notes</a>' in page.text
        assert "script-src 'self';" in page.headers["content-security-policy"]
        assert "Saved" not in (await browser.get("/notes")).text
        refused = await browser.post("/notes", data=form | {"text": "bad"})
        assert refused.status_code == 400 and "Not &lt;i&gt;that." in refused.text
        assert "/notes" not in (await (await site.client("viewer")).get("/")).text

        assert (await site.anonymous.get("/static/extra/a.js")).text == "1"
        for name in ("..%2Fadmin.token", "%2E%2E", "a.html", "%00"):
            assert (await site.anonymous.get(f"/static/extra/{name}")).status_code == 404


async def test_the_guest_listener_serves_only_guest_routes(tmp_path):
    async def press(call: Call, body: Note) -> None:
        if body.text != "right":
            raise call.wrong_guess("Not this.")

    def add(web):
        web.add_route("POST", "/press", press, roles="anyone", guest=True)

    async with serving_routes(tmp_path, add, http='guest_listen = "127.0.0.1:0"') as site:
        guest = site.connect(ADMIN_TOKEN, site.web.link("", guest=True))
        statuses = [(await guest.post("/press", json={"text": "x"})).status_code for _ in range(15)]
        assert (statuses[0], statuses[-1]) == (401, 429)
        assert (await guest.post("/press", json={"text": "right"})).status_code == 204
        assert (await guest.get("/static/http/base.css")).status_code == 200
        for path in ("/", "/sign-in", "/healthz", "/metrics", "/openapi.json", "/v1/jobs"):
            assert (await guest.get(path)).status_code == 404
