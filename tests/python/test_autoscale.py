"""`burnish autoscale` on histories, and live against servers that are scripted here."""

import json
import math
import re
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from autoscale_checks import DEPLOYMENT, Autoscaler, Scripted, ScriptedPrometheus
from command_checks import burnish_json, refusal
from gateway_checks import until

HOUR = 3600


def history(folder, rows, heading="time,rps"):
    path = folder / "history.csv"
    path.write_text("\n".join([heading, *(f"{time},{rate}" for time, rate in rows)]))
    return path


def replay(path, *options):
    return burnish_json("autoscale", "--replay", path, "--replica-rate=10", *options)


def test_the_hybrid_lies_between_hpa_and_the_oracle_on_a_wave(tmp_path):
    rows = [(time, 400 + 200 * math.sin(time / 2000)) for time in range(0, 36 * HOUR, 300)]
    result = replay(history(tmp_path, rows), "--days=0.5", "--gpus-per-replica=2", "-o", tmp_path / "out")
    scalers, forecast = result["scalers"], result["forecast"]
    busy_hours = 2 * result["requests"] / 10 / HOUR
    assert busy_hours < scalers["oracle"]["gpu_hours"] < scalers["hybrid"]["gpu_hours"]
    assert scalers["hybrid"]["gpu_hours"] < scalers["best_hpa"]["gpu_hours"]
    assert all(scalers[name]["attainment"] >= 0.99 for name in ["hybrid", "best_hybrid", "best_hpa", "oracle"])
    assert forecast["error"] < forecast["last_value_error"] / 2
    assert "HPA, in hindsight" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("gap", [None, "", "NaN", 0])
def test_a_gap_is_not_zero_load(tmp_path, gap):
    rows = [(time, gap if 6 * HOUR < time < 7 * HOUR else 200) for time in range(0, 8 * HOUR + 1, 600)]
    path = history(tmp_path, [row for row in reversed(rows) if row[1] is not None])
    result = replay(path, "--even-arrivals")
    assert (result["gap_hours"], result["requests"]) == (1, pytest.approx(200 * 3 * HOUR))
    assert all(each["attainment"] == 1 and each["starts"] == 0 for each in result["scalers"].values())
    if gap == 0:
        idle = replay(path, "--even-arrivals", "--zero-is-idle")
        assert (idle["gap_hours"], idle["scalers"]["oracle"]["starts"] >= 19) == (0, True)


def test_replays_a_scaler_written_in_c(tmp_path):
    scaler = tmp_path / "fixed.c"
    scaler.write_text("#include <burnish/policy.h>\nint32_t scale(const BurnishPool* pool) { return 25; }")
    result = replay(history(tmp_path, [(0, 200), (4 * HOUR, 200)]), "--scaler", scaler)
    assert result["scalers"][str(scaler)]["gpu_hours"] == pytest.approx(25 * 2)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(0, 5), (600, -1)], "not negative"),
        ([(0, 5), (600, "?")], "a number"),
        ([(0, 5), (600, 5), (600, 6)], "two rates for the time 600"),
        ([(0, 0), (600, 0)], "fewer than two measured"),
        ([(0, 5), (600, 5)], "4 cold starts of measured history"),
        ([(0, 5), (1e9, 5)], "unit of time"),
    ],
)
def test_refuses_a_bad_history(tmp_path, rows, message):
    assert message in refusal("autoscale", "--replica-rate=1", "--replay", history(tmp_path, rows))


def test_a_replay_says_when_its_options_make_no_sense(tmp_path):
    path = history(tmp_path, [(0, 200), (4 * HOUR, 200)])
    for option, message in {"--new-spikes": "needs --spikes", "--decisions=3": "need --prometheus"}.items():
        assert message in refusal("autoscale", "--replica-rate=10", "--replay", path, option)
    replay(path, "--max=5", "-o", tmp_path / "out")
    assert "savings mean little" in (tmp_path / "out/report.html").read_text()


def test_the_hybrid_scales_the_simulator():
    model = Path(__file__).parents[2] / "examples/llama-8b/config.json"
    cluster = ["simulate", "--model", model, "--rate=60", "--requests=60000", "--replicas=12", "--cold-start=60"]
    fixed, scaled = burnish_json(*cluster), burnish_json(*cluster, "--scaler=hybrid:rate=15", "--router=best-response")
    assert scaled["completed"] == 60000
    assert 4 / 12 < scaled["gpu_hours"] / fixed["gpu_hours"] < 6 / 12
    assert "needs rate=" in refusal(*cluster, "--scaler=hybrid")


@pytest.fixture
def prometheus():
    with ScriptedPrometheus() as server:
        yield server


@pytest.fixture
def kubernetes():
    """An API server that has one Deployment of 20 replicas, and no pods."""
    with Scripted() as server:
        pod = {"containers": [{}]}
        server.deployment = {"metadata": {"resourceVersion": "7"}, "spec": {"replicas": 20, "template": {"spec": pod}}}
        server.deployment["status"] = {"readyReplicas": 20, "selector": "app=model-server"}
        server.autoscalers = []

        def respond(path, _, patch):
            server.deployment["spec"] |= patch["spec"] if patch else {}
            if DEPLOYMENT in path:
                return 200, server.deployment
            return 200, {"items": server.autoscalers if "autoscalers" in path else []}

        server.respond = respond
        server.options = [f"--kubernetes={server.url}", f"--deployment={DEPLOYMENT}", "--min=2", "--max=30"]
        yield server


def live(prometheus, *options):
    return ["autoscale", f"--prometheus={prometheus.url}", "--replica-rate=10", "--decisions=1", *options]


def test_only_advises_until_told_to_apply_and_keeps_its_limits(prometheus, kubernetes):
    prometheus.values["rate"] = 0
    assert burnish_json(*live(prometheus, *kubernetes.options))["replicas"] == 2
    assert kubernetes.deployment["spec"]["replicas"] == 20
    prometheus.values["rate"] = 1e6
    assert burnish_json(*live(prometheus, *kubernetes.options, "--apply"))["applied"]
    assert kubernetes.deployment["spec"]["replicas"] == 30


@pytest.mark.parametrize("scaler", [[], ["--scaler=hpa:window=0"]])
@pytest.mark.parametrize("fault", [{"rate": None}, {"rate": "NaN"}, {"age": None}, {"age": 61}, {"waiting": None}])
def test_missing_or_stale_metrics_never_scale_down(prometheus, kubernetes, fault, scaler):
    command = live(prometheus, *kubernetes.options, "--apply", *scaler)
    healthy, prometheus.values = prometheus.values, prometheus.values | fault
    assert not burnish_json(*command)["fresh"]
    assert kubernetes.deployment["spec"]["replicas"] == 20
    prometheus.values = healthy
    assert burnish_json(*command)["fresh"]
    assert kubernetes.deployment["spec"]["replicas"] < 20


def test_outlives_a_failing_server_and_yields_to_an_hpa(prometheus, kubernetes, tmp_path):
    spec = kubernetes.deployment["spec"]
    options = [*kubernetes.options, "--apply", "--replica-rate=10", "--interval=0.1", "--cold-start=0.1"]
    prometheus.values["rate"] = 1000
    with Autoscaler(tmp_path, prometheus, *options) as autoscaler:
        until(lambda: spec["replicas"] == 30)
        for answer, message in [
            ((503, {"error": "busy"}), "Prometheus answered 503: busy"),
            ((200, {"data": 1}), "unexpected form"),
            ((200, {"warnings": ["a store is down"]}), "may be partial"),
        ]:
            prometheus.fault = answer
            autoscaler.wait_for(message)
        target = {"kind": "Deployment", "name": DEPLOYMENT}
        kubernetes.autoscalers.append({"metadata": {"name": "rival"}, "spec": {"scaleTargetRef": target}})
        prometheus.values["rate"], prometheus.fault = 10, None
        autoscaler.wait_for('"rival" already scales')
        assert spec["replicas"] == 30
    assert "already scales" in refusal(*live(prometheus, *kubernetes.options, "--apply"))


def test_serves_keda_nothing_until_it_has_fresh_metrics(prometheus, tmp_path):
    prometheus.values |= {"rate": 100, "age": None}
    with Autoscaler(
        tmp_path, prometheus, "--replica-rate=10", "--interval=0.1", "--cold-start=9", "--listen=127.0.0.1:0"
    ) as autoscaler:
        url = re.search(r"advice on (\S+)", autoscaler.wait_for("no fresh arrivals"))[1]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with pytest.raises(urllib.error.HTTPError, match="503"):
            direct.open(url)
        prometheus.values["age"] = 1
        autoscaler.wait_for(r"advises \d+\n.*advises \d+\n")
        assert 10 < json.load(direct.open(url))["replicas"] < 16


def test_learns_from_the_history_in_prometheus(prometheus):
    prometheus.past = lambda time: 100 + 50 * math.sin(time / 30)
    decision = burnish_json(*live(prometheus, "--interval=0.1", "--cold-start=4", "--days=0.012"))
    assert decision["forecast"]["by"] == "lstm"


def test_refuses_unsafe_options(prometheus, kubernetes, tmp_path):
    for options, message in [
        ([*kubernetes.options[:3], "--apply"], "--apply needs --deployment, --min and --max"),
        (["--min=5", "--max=4"], "--max"),
        (["--min=0"], "--min"),
        (["--deployment=x"], "need each other"),
        ([kubernetes.options[0], "--deployment=../secrets"], "not a Deployment's name"),
        (["--query=wating=up"], "NAME is one of"),
        ([f"--prometheus-token={tmp_path / 'absent'}"], "absent"),
        (["--replay=x.csv"], "either"),
        (["--spikes=4"], "need --replay"),
    ]:
        assert message in refusal(*live(prometheus, *options))
