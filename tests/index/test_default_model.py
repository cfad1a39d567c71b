"""The real ONNX model: what it computes, how it arrives, and leaving while it works."""

import sys
from textwrap import dedent

import numpy as np
import pytest

from index import EmbedderError, load_embedder
from tests.index.processes import EXIT_WHILE_EMBEDDING, SEARCH_ONCE, run_python


def test_a_vector_does_not_depend_on_its_batch(minilm):
    alone = minilm.embed_documents(["read a file"])
    together = minilm.embed_documents(["send a long message " * 30, "read a file"])
    assert alone.shape == (1, minilm.dimensions)
    assert np.array_equal(alone[0], together[1])


@pytest.mark.parametrize(("words", "ending_counts"), [(250, True), (260, False)])
def test_the_first_256_tokens_are_read(minilm, words, ending_counts):
    cat, dog = minilm.embed_documents(["word " * words + ending for ending in ("cat", "dog")])
    assert np.array_equal(cat, dog) != ending_counts


def test_without_onnxruntime_keywords_answer_and_nothing_is_downloaded(tmp_path):
    code = "import sys; sys.modules['onnxruntime'] = sys.modules['Stemmer'] = None\n" + dedent(SEARCH_ONCE)

    finished = run_python(code, tmp_path, HF_HUB_CACHE=tmp_path / "hub")

    assert finished.stdout.split()[0] == "keyword"
    assert "needs onnxruntime, which is not installed" in finished.stderr
    assert "next attempt" not in finished.stderr
    assert not (tmp_path / "hub").exists()


def test_importing_the_package_loads_no_runtime():
    loaded = run_python("import index, sys; print(*sys.modules)").stdout.split()
    assert not {"onnxruntime", "torch", "huggingface_hub", "tokenizers", "gateway", "adapters"} & set(loaded)


@pytest.mark.usefixtures("minilm")
def test_telemetry_is_off_before_the_libraries_load():
    code = """
        import os, sys
        from index import load_embedder

        switch = {}
        def note(event, arguments):
            if event == "import":
                switch.setdefault(arguments[0], os.environ["ORT_DISABLE_TELEMETRY"])

        sys.addaudithook(note)
        load_embedder(None)
        print(switch["onnxruntime"], sys.modules["huggingface_hub.constants"].HF_HUB_DISABLE_TELEMETRY)
    """
    assert run_python(code, ORT_DISABLE_TELEMETRY="", HF_HUB_DISABLE_TELEMETRY="").stdout == "1 True\n"


@pytest.mark.usefixtures("minilm")
def test_first_use_downloads_then_works_offline_and_repairs_damage(tmp_path, silent_hub):
    def search(**environment):
        finished = run_python(SEARCH_ONCE, tmp_path, HF_HUB_CACHE=tmp_path / "hub", **environment)
        if "cannot download" in finished.stderr and "HF_ENDPOINT" not in environment:
            pytest.skip(f"the hub cannot be reached: {finished.stderr}")
        assert finished.stdout.split() == ["hybrid", "get_forecast"]
        return finished.stderr

    assert "Downloading the search model: 100%" in search()

    assert search(HF_ENDPOINT=f"http://127.0.0.1:{silent_hub.getsockname()[1]}") == ""
    with pytest.raises(BlockingIOError):
        silent_hub.accept()

    (tokenizer,) = tmp_path.glob("hub/*/snapshots/*/tokenizer.json")
    tokenizer.resolve().chmod(0o600)
    tokenizer.write_text("{")
    assert "Downloading the search model: 100%" in search()


def test_without_the_hub_keywords_answer_and_the_log_says_why(tmp_path, refusing_hub):
    finished = run_python(SEARCH_ONCE, tmp_path, HF_HUB_CACHE=tmp_path / "hub", HF_ENDPOINT=refusing_hub)
    assert finished.stdout == "keyword get_forecast the embedding model could not be loaded\n"
    assert "cannot download tokenizer.json of Xenova/all-MiniLM-L6-v2" in finished.stderr


def test_the_process_exits_in_the_middle_of_a_download(tmp_path):
    code = """
        import asyncio, os, pathlib, socket, sys
        from index import SearchIndex, load_embedder

        hub = socket.create_server(("127.0.0.1", 0))
        os.environ["HF_ENDPOINT"] = f"http://127.0.0.1:{hub.getsockname()[1]}"
        os.environ["no_proxy"] = "127.0.0.1"
        # The library's own timeouts would end the wait, and hide a thread that holds the process open.
        socket.socket.settimeout = lambda self, seconds: None

        async def main():
            index = SearchIndex(lambda: load_embedder(None), pathlib.Path(sys.argv[1]))
            index.start()
            unanswered, _ = await asyncio.to_thread(hub.accept)
            unanswered.detach()
            print(index.mode)
            await index.aclose()

        asyncio.run(main())
    """
    finished = run_python(code, tmp_path, HF_HUB_CACHE=tmp_path / "hub")
    assert (finished.stdout, finished.stderr) == ("indexing\n", "")


@pytest.mark.usefixtures("minilm")
def test_the_process_exits_cleanly_in_the_middle_of_inference(tmp_path):
    assert run_python(EXIT_WHILE_EMBEDDING, tmp_path).stderr == ""


def test_exit_lets_an_import_finish_before_any_exit_handler_runs(tmp_path):
    code = """
        import asyncio, atexit, pathlib, sys, threading
        from index import SearchIndex, load_embedder

        importing = threading.Event()
        def linger(event, arguments):
            if event == "import" and arguments[0] == "huggingface_hub":
                importing.set()
                threading.main_thread().join()
                print("imported")
                raise ImportError

        async def main():
            index = SearchIndex(lambda: load_embedder(None), pathlib.Path(sys.argv[1]))
            index.start()
            await asyncio.to_thread(importing.wait)
            await index.aclose()

        sys.addaudithook(linger)
        atexit.register(print, "exiting")
        asyncio.run(main())
    """
    assert run_python(code, tmp_path).stdout == "imported\nexiting\n"


def test_another_model_without_the_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(EmbedderError, match=r"install 'toolbooth\[sentence-transformers\]'"):
        load_embedder("intfloat/e5-small-v2")
