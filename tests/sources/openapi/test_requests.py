"""From a tool's arguments to a request."""

import json
from email import message_from_bytes, policy
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.errors import CallError
from tests.sources.openapi.documents import (
    BASE,
    TEXT,
    convert,
    document,
    operation,
    parameter,
    reference,
    request_for,
    schema_of,
    spec_of,
)

LIST = ["blue", "a,b"]
OBJECT = {"R": 100, "G": True}
BINARY = {"type": "string", "format": "binary"}


def api_with(*parameters, path="/a", method="post", version="3.0.3", spec=None, **rest):
    return convert(document({path: {method: operation("run", *parameters, **rest)}}, version), spec)


def parts_of(request):
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part["content-type"],
            part.get_payload(decode=True),
        )
        for part in message_from_bytes(head + request.body, policy=policy.HTTP).iter_parts()
    ]


@pytest.mark.parametrize(
    ("place", "style", "explode", "value", "written"),
    [
        ("path", "simple", False, LIST, "/blue,a%2Cb"),
        ("path", "simple", False, OBJECT, "/R,100,G,true"),
        ("path", "simple", True, OBJECT, "/R=100,G=true"),
        ("path", "simple", False, 7.0, "/7"),
        ("path", "label", False, LIST, "/.blue,a%2Cb"),
        ("path", "label", True, OBJECT, "/.R=100.G=true"),
        ("path", "matrix", False, OBJECT, "/;c=R,100,G,true"),
        ("path", "matrix", True, LIST, "/;c=blue;c=a%2Cb"),
        ("query", "form", True, LIST, "?c=blue&c=a%2Cb"),
        ("query", "form", True, OBJECT, "?R=100&G=true"),
        ("query", "form", False, LIST, "?c=blue,a%2Cb"),
        ("query", "form", True, "é &=+#", "?c=%C3%A9%20%26%3D%2B%23"),
        ("query", "form", True, False, "?c=false"),
        ("query", "form", True, None, ""),
        ("query", "spaceDelimited", False, LIST, "?c=blue%20a%2Cb"),
        ("query", "pipeDelimited", False, LIST, "?c=blue%7Ca%2Cb"),
        ("query", "deepObject", True, OBJECT, "?c%5BR%5D=100&c%5BG%5D=true"),
    ],
)
def test_styles(place, style, explode, value, written):
    api = api_with(parameter("c", place, style=style, explode=explode), path="/a/{c}" if place == "path" else "/a")
    assert request_for(api, {"c": value}).url == f"{BASE}/a{written}"


@pytest.mark.parametrize(("form", "written"), [(None, "1,2"), ("multi", "1&c=2"), ("tsv", "1%092"), ("pipes", "1%7C2")])
def test_swaggers_collection_formats(form, written):
    api = api_with({"name": "c", "in": "query", "type": "array", "collectionFormat": form}, version="2.0")
    assert request_for(api, {"c": [1, 2]}).url == f"{BASE}/a?c={written}"


def test_a_parameter_with_content_is_json():
    api = api_with({"name": "c", "in": "query", "content": {"application/json": {"schema": {"type": "object"}}}})
    assert json.loads(dict(parse_qsl(urlsplit(request_for(api, {"c": OBJECT}).url).query))["c"]) == OBJECT


ITEM = api_with(path="/a/{c}/b", spec=spec_of(allow_slashes=["c"]))


@pytest.mark.parametrize("value", ["", ".", "..", "../x", "x/../..", "..\\x", "%2e%2e", "..;x", "/", [], None])
def test_a_value_that_would_leave_its_place_in_the_path_is_refused(value):
    with pytest.raises(CallError, match="was not sent: `c`"):
        request_for(ITEM, {"c": value})


@given(st.text("./\\%2eE?#;@{}é \n", min_size=1))
def test_any_other_text_is_one_segment(value):
    try:
        address = urlsplit(request_for(ITEM, {"c": value}).url)
    except CallError:
        return
    assert list(map(unquote, address.path.split("/"))) == ["", "v1", "a", value, "b"]


@pytest.mark.parametrize("value", ["7/admin", "7/", "7\\admin", "7%2Fadmin", ["a/b"]])
def test_a_slash_is_refused_outside_free_text_and_where_the_config_says_so(value):
    strict = spec_of(allow_slashes=[])
    number = api_with(parameter("c", "path", {"type": "integer"}), path="/a/{c}")
    for api in (number, api_with(path="/a/{c}", spec=strict), api_with(path="/a/{c}/b", spec=strict)):
        with pytest.raises(CallError, match="add `c` to the server's `allow_slashes`"):
            request_for(api, {"c": value})
    with pytest.raises(CallError, match="allow_slashes"):
        request_for(api_with(path="/a/{path}/b", spec=strict), {"path": value})


def takes_a_slash(path, description="", schema=TEXT):
    name = path.partition("{")[2].partition("}")[0]
    paths = {path: {"get": operation("run", parameter(name, "path", schema, description=description))}}
    api = convert(document(paths, components={"schemas": {"Text": TEXT}}))
    try:
        return "a%2Fb" in request_for(api, {name: "a/b"}).url
    except CallError as error:
        assert "allow_slashes" in str(error)
        return False


@pytest.mark.parametrize("path", ["/a/{id}", "/users/{name}", "/files/{id}", "/a/{file_id}", "/a/{profile}/b"])
def test_by_default_an_id_takes_no_slash(path):
    assert not takes_a_slash(path, "The id of the file, as a path parameter.")


@pytest.mark.parametrize("path", ["/a/{branch}/b", "/a/{tagName}", "/a/{file_path}/raw", "/labels/{name}"])
def test_by_default_a_text_named_like_a_file_or_a_branch_takes_slashes(path):
    assert takes_a_slash(path)
    assert takes_a_slash(path, schema=reference("Text"))
    assert not takes_a_slash(path, schema=TEXT | {"format": "uuid"})


@pytest.mark.parametrize("description", ["The ID or URL-encoded path of the project", "a git ref or commit sha"])
def test_by_default_a_description_can_call_for_slashes(description):
    assert takes_a_slash("/a/{id}", description)


@pytest.mark.parametrize(
    ("path", "name", "marks", "allowed"),
    [
        ("/a/{filepath}", "filepath", {}, []),
        ("/a/{ref}", "ref", {"x-multi-segment": True}, []),
        ("/a/{ref}", "ref", {"allowReserved": True}, []),
        ("/a/{ref}", "ref", {}, "r*"),
        ("/a/{ref}", "ref", {}, None),
        *((path, "key", {}, []) for path in ("/a/{+key}", "/a/{key+}", "/a/{key:.*}", "/a/{key=b/*}", "/a/<path:key>")),
        ("/a/{key+}", "key+", {}, []),
    ],
)
def test_a_parameter_that_holds_a_path_takes_slashes_and_no_dot_segments(path, name, marks, allowed):
    api = api_with(parameter(name, "path", **marks), path=path, spec=spec_of(allow_slashes=allowed))
    assert request_for(api, {name: "docs/a.md"}).url == f"{BASE}/a/docs%2Fa.md"
    with pytest.raises(CallError, match="a segment"):
        request_for(api, {name: "docs/../../b"})


@pytest.mark.parametrize(
    ("path", "written"),
    [
        *((path, "/a/7") for path in ("/a/:id", "/a/<int:id>", "/a/{id:[0-9]{1,3}}", "/a/{id?}", "/a/{id}{?page}")),
        ("/a/:id/:all", "/a/7/:all"),
        ("/a/{id}:id", "/a/7:id"),
        ("/a?x=1&item={id}", "/a?x=1&item=7"),
    ],
)
def test_a_path_may_be_written_as_its_framework_does(path, written):
    api = api_with(parameter("id", "path"), path=path)
    (argument,) = schema_of(api)["properties"]
    assert request_for(api, {argument: 7}).url == BASE + written


def test_a_value_cannot_turn_a_call_into_another_operation():
    others = {
        path: {"get": {"summary": "Other"}} for path in ("/a/all", "/a/{id}/secrets", "/a/{id}:key", "/{kind}/{id}")
    }
    paths = {"/a/{c}": {"get": operation()}, "/a/new": {"post": operation("new")}, **others}
    api = convert(document(paths), spec_of(allow_slashes=["c"]))
    for value in ("all", "ALL", "all ", "all/", "7/secrets", "7//secrets", "7\\secrets", "7:key"):
        with pytest.raises(CallError, match="another operation"):
            request_for(api, {"c": value})
    for value, written in (("new", "new"), ("docs/a.md", "docs%2Fa.md")):
        assert request_for(api, {"c": value}).url == f"{BASE}/a/{written}"


def test_what_the_config_sets_is_hidden_and_cannot_be_replaced():
    headers = {"x-key": "k", "cookie": "session=s", "accept": "text/csv"}
    hidden = [parameter(name, "header") for name in ("X-Key", "Authorization", "Host", "X-HTTP-Method-Override")]
    hidden += [parameter("key"), parameter("session", "cookie")]
    shown = [parameter("X-Trace", "header"), parameter("theme", "cookie"), parameter("filter"), parameter("owner")]
    api = api_with(*hidden, *shown, spec=spec_of(base_url=f"{BASE}?key=k", headers=headers))
    assert list(schema_of(api)["properties"]) == ["X-Trace", "theme", "filter", "owner"]
    request = request_for(api, {"X-Trace": "t", "theme": "a; session=x"}, headers)
    assert request.url == f"{BASE}/a?key=k"
    assert request.headers == {"x-trace": "t", "cookie": "session=s; theme=a%3B%20session%3Dx", "content-length": "0"}
    objects = [{"filter": {key: "x"}} for key in ("key", "owner", "_method")]
    for arguments in [{"X-Trace": "a\r\nHost: b"}, {"X-Key": "x"}, {"theme": {"session": "x"}}, *objects]:
        with pytest.raises(CallError, match="was not sent"):
            request_for(api, arguments, headers)


def test_a_body_whose_names_clash_is_one_argument():
    api = api_with(parameter("id"), path="/a/{id}", body={"properties": {"id": TEXT}})
    request = request_for(api, {"id": "1", "query_id": "2", "body": {"id": None}})
    assert (request.url, request.body) == (f"{BASE}/a/1?id=2", b'{"id":null}')


def test_a_body_keeps_a_property_with_an_empty_name():
    api = api_with(body={"properties": {"id": TEXT}, "additionalProperties": True})
    assert json.loads(request_for(api, {"id": "1", "": 0}).body) == {"id": "1", "": 0}


def test_a_body_may_be_a_list_a_text_or_bytes():
    assert request_for(api_with(body={"type": "array"}), {"body": [1]}).body == b"[1]"
    text = request_for(api_with(body={"type": "object"}, media_type="application/xml"), {"body": "<é/>"})
    assert (text.body, text.headers["content-type"]) == ("<é/>".encode(), "application/xml")
    image = request_for(
        api_with(body=BINARY, media_type="image/*"), {"body": {"base64": "AP8", "content_type": "image/png"}}
    )
    assert (image.body, image.headers["content-type"]) == (b"\0\xff", "image/png")


def test_the_kind_of_patch_can_be_chosen():
    kinds = ["application/json-patch+json", "application/merge-patch+json"]
    api = api_with(parameter("patch", "body", {"type": "object"}), consumes=kinds, version="2.0")
    assert request_for(api, {"body": {}}).headers["content-type"] == kinds[1]
    assert request_for(api, {"body": [], "content_type": kinds[0]}).headers["content-type"] == kinds[0]


def test_a_form():
    content = {
        "schema": {"properties": dict.fromkeys(["a", "b", "c", "d"], TEXT)},
        "encoding": {"d": {"style": "deepObject"}},
    }
    api = api_with(requestBody={"content": {"application/x-www-form-urlencoded": content}})
    body = request_for(api, {"a": "x&y", "b": [1, 2], "c": {"k": 1}, "d": [{"k": ["v"]}]}).body.decode()
    assert parse_qsl(body) == [("a", "x&y"), ("b", "1"), ("b", "2"), ("c", '{"k":1}'), ("d[0][k][]", "v")]


def test_an_upload_holds_only_what_the_arguments_do(tmp_path):
    (own := tmp_path / "own.txt").write_text("marker")
    fields = {"files": {"type": "array", "items": BINARY}, "about": {"type": "object"}, "note": TEXT}
    api = api_with(body={"properties": fields}, media_type="multipart/form-data")
    files = [str(own), {"base64": "AP8=", "filename": '../a"\r\n.png'}]
    assert parts_of(request_for(api, {"files": files, "about": {"k": 1}, "note": "é"})) == [
        ("files", "files", "application/octet-stream", str(own).encode()),
        ("files", "a%22%0D%0A.png", "image/png", b"\0\xff"),
        ("about", None, "application/json", b'{"k":1}'),
        ("note", None, None, "é".encode()),
    ]
    for file in [{"path": str(own)}, {"filename": str(own)}, {"base64": "?"}, {"text": "", "content_type": "a\r\nb"}]:
        with pytest.raises(CallError, match="was not sent"):
            request_for(api, {"files": [file]})
