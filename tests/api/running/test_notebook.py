"""A search in a real Jupyter kernel."""

import pytest

CELL = """
import evoflock as ef
target = 0.25
ef.minimize(lambda p: abs(p["x"] - target), {"x": ef.Float(0, 1)}, strategy="random", budget=40, workers=2);
"""


def test_a_cells_function_runs_on_workers_under_one_bar():
    manager, client = pytest.importorskip("jupyter_client.manager").start_new_kernel()
    messages = []
    try:
        reply = client.execute_interactive(CELL, output_hook=messages.append, timeout=300)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", reply["content"]
    shown = [message for message in messages if message["msg_type"].endswith("display_data")]
    assert [message["msg_type"] for message in shown].count("display_data") == 1
    assert '<progress value="1.0000"></progress> 40/40 evaluations' in shown[-1]["content"]["data"]["text/html"]
    assert not [message for message in messages if message["content"].get("name") == "stderr"]
