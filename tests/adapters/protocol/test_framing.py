import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.protocol import jsonrpc
from adapters.protocol.errors import UpstreamError
from adapters.protocol.framing import Event, EventParser, LineSplitter, event, without_junk

no_breaks = st.binary(max_size=30).map(lambda data: data.translate(None, b"\r\n"))
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def fed_in_pieces(parser, stream, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=12)))
    return [
        out for a, b in zip([0, *cuts], [*cuts, len(stream)], strict=True) for out in parser.feed(stream[a:b])
    ]


@given(st.lists(no_breaks), no_breaks, st.data())
def test_lines_do_not_depend_on_how_the_stream_is_cut(lines, unfinished, data):
    stream = b"".join(line + b"\n" for line in lines) + unfinished
    assert fed_in_pieces(LineSplitter(30), stream, data) == lines


@given(
    st.lists(st.tuples(st.sampled_from([b"", b"endpoint"]), st.lists(no_breaks, min_size=1, max_size=3))),
    st.sampled_from([b"\n", b"\r\n", b"\r"]),
    st.sampled_from([b"", b"\xef\xbb\xbf"]),
    st.data(),
)
def test_events_do_not_depend_on_line_endings_comments_or_cuts(events, ending, bom, data):
    lines = []
    for name, parts in events:
        lines += [
            *(b"data: " + part for part in parts),
            b": comment",
            b"event:" + name,
            b"other: x",
            b"",
            b"",
        ]
    stream = bom + b"".join(line + ending for line in lines) + b"data: unfinished" + ending
    expected = [Event(name or b"message", b"\n".join(parts)) for name, parts in events]
    assert fed_in_pieces(EventParser(100), stream, data) == expected


@given(json_values, st.sampled_from([None, 2]))
def test_any_json_survives_being_framed_as_an_event(value, indent):
    [parsed] = EventParser(1 << 20).feed(event(json.dumps(value, indent=indent, ensure_ascii=False).encode()))
    assert json.loads(parsed.data) == value


@given(st.binary())
def test_no_bytes_crash_the_readers(data):
    assert all(isinstance(parsed, Event) for parsed in EventParser(1 << 20).feed(data))
    assert jsonrpc.read_messages(without_junk(data)) == []


def test_an_id_counts_only_once_its_event_is_whole():
    parser = EventParser(100)
    parser.feed(b"id: 1\nretry: 250\ndata:\n\nid: 2\ndata: half")
    assert (parser.last_id, parser.retry_seconds) == ("1", 0.25)


@pytest.mark.parametrize(
    ("parser", "at_limit", "over"),
    [
        (LineSplitter, b"x" * 10 + b"\n", b"x" * 11),
        (LineSplitter, b"x" * 10 + b"\n", b"x" * 11 + b"\n"),
        (EventParser, b"data: " + b"x" * 10 + b"\n\n", b"data: " + b"x" * 11),
        (EventParser, b"data: xxxx\ndata: xxxxx\n\n", b"data:\n" * 12),
    ],
)
def test_the_size_limit_is_exact_and_does_not_wait_for_the_end(parser, at_limit, over):
    assert len(parser(10).feed(at_limit)) == 1
    with pytest.raises(UpstreamError, match="more than 10 bytes"):
        parser(10).feed(over)


@given(no_breaks.filter(lambda junk: b"{" not in junk and junk.strip() != b"["))
def test_a_reply_is_found_behind_any_junk(junk):
    [message] = jsonrpc.read_messages(
        without_junk(junk.lstrip() + b'{"result":{"id":1},"jsonrpc":"2.0","id":7}')
    )
    assert message.id == 7


def test_a_log_line_that_quotes_our_request_is_not_a_message():
    assert jsonrpc.read_messages(without_junk(b'got {"jsonrpc":"2.0","id":1,"method":"tools/call"}')) == []


@pytest.mark.parametrize("result", [b"[]", b'"done"', b"1e999", b"null"])
def test_a_reply_whose_result_is_no_object_still_says_whose_it_is(result):
    [message] = jsonrpc.read_messages(b'{"result":%b,"id":7,"jsonrpc":"2.0"}' % result)
    assert (message.id, message.result) == (7, None)
