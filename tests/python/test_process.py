"""Life inside an interpreter: memory, threads, signals, forks and the end."""

import ast
import inspect
import multiprocessing
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import plait
import pytest
from numpy.testing import assert_array_equal
from plait import _core, circuits, ml, neuro

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.random((3000, 16), np.float32), RANDOM.integers(2, size=3000)


def slow_beliefs():
    graph = ml.FactorGraph([2, 2, 2])
    graph.add_factors([[0, 1], [1, 2], [2, 0]], [[1, 2], [3, 9]])
    ml.belief_propagation(graph, damping=1 - 1e-9, tol=0, max_iter=10**9, dtype="float64")


# Each would run for many minutes.
ENDLESS = {
    "k-means": lambda: ml.KMeans(50, n_init=10**6).fit(X),
    "svm": lambda: ml.SVC(C=1e4, gamma=0.3).fit(RANDOM.random((10**5, 16)), np.arange(10**5) % 2),
    "rbm": lambda: ml.BernoulliRBM(n_iter=10**6).fit(X),
    "belief propagation": slow_beliefs,
    "train": lambda: circuits.mixture_model(16, data=X).train(X, epochs=10**6),
    "fit": lambda: circuits.DensityEstimator(effort=1000).fit(np.tile(X, 30)),
    "settle": lambda: neuro.encode(X[:64], X[:8].reshape(8, 4, 4), solver="lca", steps=10**9),
    "learn": lambda: neuro.learn(X[:64], atoms=4, patch=4, updates=10**8),
}


class Interrupter:
    """A stream that sends a Ctrl-C from another thread, once it has been shown progress."""

    def __init__(self):
        self.shown = threading.Event()
        self.text = ""
        threading.Thread(target=self.interrupt, daemon=True).start()

    def write(self, text):
        self.text += text
        self.shown.set()

    def interrupt(self):
        self.shown.wait()
        time.sleep(0.05)
        signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("task", ENDLESS)
def test_long_work_shows_progress_frees_the_lock_and_stops_at_ctrl_c(task, monkeypatch):
    # A shell starts its background jobs with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    stream = Interrupter()
    monkeypatch.setattr("sys.stderr", stream)
    plait.show_progress(0.2)
    with pytest.raises(KeyboardInterrupt):
        ENDLESS[task]()
    plait.show_progress()
    assert stream.text.split(":")[0] in (task, {"fit": "train", "learn": "settle"}.get(task))
    assert ml.KMeans(1).fit(X).inertia_ == pytest.approx(X.var(0).sum() * len(X), 1e-4)


def test_short_work_is_silent(capfd):
    plait.show_progress(None)
    circuits.mixture_model(16, data=X, units=2).train(X, epochs=2)
    plait.show_progress()
    assert capfd.readouterr() == ("", "")


def test_contiguous_arrays_are_not_copied(script):
    done = script("""
        import numpy as np, plait.ml

        class Foreign:
            def __init__(self, x):
                self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__

        x, y = np.ones((200_000, 500), np.float32), np.arange(200_000) % 2
        plait.ml.MultinomialNB().fit(x[:9], y[:9])
        peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
        for given in (x, Foreign(x), x[:, ::-1]):
            before = peak()
            plait.ml.MultinomialNB().fit(given, y)
            print((peak() - before) / x.nbytes)
    """)
    if _core.on_host:
        assert [round(float(share)) for share in done.stdout.split()] == [0, 0, 1]


@pytest.mark.parametrize(("device", "asked"), [(1, {"stream": 77}), (0, {"dl_device": (1, 0)})])
def test_an_array_on_a_gpu_waits_for_our_stream_or_comes_by_the_host(monkeypatch, device, asked):
    calls = []

    class OnGpu:
        def __init__(self, x):
            self.x, self.shape, self.dtype, self.ndim = x, x.shape, x.dtype, x.ndim

        def __len__(self):
            return len(self.x)

        def astype(self, dtype):
            return OnGpu(self.x.astype(dtype))

        def __dlpack_device__(self):
            return 2, device

        def __dlpack__(self, **options):
            calls.append(options)
            return self.x.__dlpack__()

    monkeypatch.setattr(_core, "cuda_queue", lambda: (1, 77))
    model = plait.ml.KMeans(1).fit(OnGpu(np.array([[1, 2], [3, 6]], np.int16)))
    assert model.cluster_centers_.tolist() == [[2, 4]]
    assert calls
    assert all(asked.items() <= call.items() for call in calls)


def test_every_layout_and_type_gives_the_same_model():
    x = np.round(X[:200] * 100)
    unaligned = np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    expected = ml.GaussianNB().fit(x, Y[:200]).theta_
    forms = [np.asfortranarray(x), np.repeat(x, 2, axis=1)[:, ::2], x[::-1].copy()[::-1], unaligned]
    forms += [x.astype(kind) for kind in (">f4", "u1", "f2", "i8", object)] + [x.tolist()]
    for form in forms:
        assert_array_equal(ml.GaussianNB().fit(form, Y[:200]).theta_, expected)


def inertia_of(seed):
    return ml.KMeans(20, random_state=seed).fit(X).inertia_


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forked_processes_get_the_main_threads_results():
    expected = [inertia_of(seed) for seed in range(6)]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(inertia_of, range(6))) == expected
    if _core.on_host:
        with multiprocessing.get_context("fork").Pool(2) as processes:
            assert processes.map_async(inertia_of, range(6)).get(120) == expected


def test_a_release_does_not_disturb_another_threads_call():
    svc = ml.SVC().fit(X[:400], Y[:400])
    circuit = circuits.mixture_model(16, data=X, units=2)
    calls = [lambda: svc.decision_function(X), lambda: circuit.log_likelihood(X)]
    expected = [call() for call in calls]
    doomed = [circuits.mixture_model(16, data=X[:9], units=2) for _ in range(150)]
    for other in doomed:
        other.log_likelihood(X[:9])
    doomed += [ml.KMeans(2).fit(X[:9]) for _ in range(150)] + [calls[1]() for _ in range(100)]

    def work(step):
        if step % 5:
            time.sleep(0.001)
            doomed.pop()
            return True
        return np.array_equal(calls[step % 2](), expected[step % 2])

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(work, range(500)))


@pytest.mark.parametrize("imported", ["plait.ml, torch", "torch"])
def test_a_fork_after_pytorch_has_run_does_not_hang(script, imported):
    if not _core.on_host:
        pytest.skip("a device does not survive a fork")
    done = script(
        f"""
        import multiprocessing, numpy as np, {imported}
        def fit(seed):
            import plait.ml
            return plait.ml.KMeans(1).fit(np.arange(20_000.0)[:, None] % 2).inertia_
        torch.rand(10**6).exp()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*pool.map_async(fit, range(2)).get(120))
        """,
        OMP_NUM_THREADS="2",
    )
    assert done.stdout.split() == ["5000.0"] * 2


@pytest.mark.parametrize(
    "order", ["plait, torch, sklearn.cluster", "sklearn.cluster, torch, plait"]
)
def test_pytorch_shares_its_threads_and_keeps_its_count(script, order):
    done = script(
        f"""
        import {order}
        import os, numpy as np
        x = np.random.rand(5000, 20)
        threads = lambda: len(os.listdir("/proc/self/task"))
        sklearn.cluster.KMeans().fit(x)
        torch.rand(10**6).exp()
        before = threads()
        torch.set_num_threads(1)
        plait.ml.KMeans().fit(x)
        print(threads() - before, torch.get_num_threads(), plait.build_info()["threads"])
        """,
        OMP_NUM_THREADS="2",
    )
    if plait.build_info()["execution_space"] == "OpenMP":
        assert done.stdout.split() == ["0", "1", "2"]


def test_exit_is_clean_with_arrays_alive_a_thread_at_work_and_after_a_corrupt_file(script):
    done = script("""
        import threading, time, numpy as np, plait.ml
        x = np.random.rand(3000, 8)
        fit = lambda **settings: plait.ml.KMeans(**settings).fit(x)
        first = threading.Thread(target=fit)
        first.start(), first.join()
        cycle = [fit(), fit().labels_, plait.circuits.mixture_model(8, data=x)]
        cycle.append(cycle)
        cycle[0].save("m.h5")
        open("cut.h5", "wb").write(open("m.h5", "rb").read()[:1500])
        try:
            plait.load("cut.h5")
        except plait.Error:
            threading.Thread(target=fit, kwargs={"n_init": 10**6}, daemon=True).start()
            time.sleep(0.3)
            print("the end")
    """)
    assert (done.stdout, done.stderr) == ("the end\n", "")


def test_errors_and_warnings_are_pythons():
    with pytest.raises(FileNotFoundError):
        plait.load("absent.h5")
    Path("table.csv").write_bytes(b"a,b\n1,\xff\xfe\n2,3\n")
    for read in (plait.read, plait.load):
        with pytest.raises(ValueError, match="table.csv"):
            read("table.csv")
    with pytest.warns(UserWarning, match="give signal"):
        neuro.encode(X[:700, :5], X[:2].reshape(2, 4, 4), steps=1)


def test_data_files_are_read_as_the_command_reads_them():
    Path("x.csv").write_text("a;b\n1,5;2\n;4\n7;8\n")
    Path("y.txt").write_text("cat\ndog\ncat\n")
    assert_array_equal(plait.read(Path("x.csv"), rows=2), [[1.5, 2], [np.nan, 4]])
    assert_array_equal(plait.read_labels("y.txt"), ["cat", "dog", "cat"])


def names_in(body):
    names = {
        getattr(node, "name", None) or getattr(getattr(node, "target", 0), "id", "_")
        for node in body
    }
    return {name for name in names if not name.startswith("_")}


def test_the_stubs_list_what_is_compiled():
    stubs = ast.parse(Path(plait.__file__).with_name("_core.pyi").read_text())
    classes = [(getattr(_core, c.name), c) for c in stubs.body if isinstance(c, ast.ClassDef)]
    for owner, stub in [(_core, stubs), *classes]:
        assert names_in(stub.body) == {name for name in vars(owner) if not name.startswith("_")}


@pytest.mark.parametrize("module", [plait, ml, circuits, neuro])
def test_all_that_is_public_has_a_docstring(module):
    for name in module.__all__:
        item = getattr(module, name)
        members = vars(item).items() if inspect.isclass(item) else []
        own = [m for n, m in members if n[0] != "_" and isinstance(m, property) | callable(m)]
        assert all(thing.__doc__ for thing in [item, *own]), name
