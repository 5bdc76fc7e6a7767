"""`hekla profile`."""

MODEL = "g (float[n, 8] x) => (float[n, 8] y) { s = Softmax(x)  t = Relu(s)  y = LogSoftmax(t) }"


def test_lists_each_dispatch_with_its_nodes_and_time(command):
    lines = command.succeed("profile", command.save(MODEL), "--shape", "x=3x8").stdout.splitlines()
    rows = [line.split(maxsplit=2) for line in lines[1:]]
    assert [(level, rest) for level, _, rest in rows[:2]] == [
        ("0", "softmax 3x8 | s t"),
        ("1", "log softmax 3x8 | y"),
    ]
    assert rows[2][0] == "total"
    assert float(rows[2][1]) > 0


def test_refuses_the_reference(command):
    assert "reference" in command.refuse("profile", command.save(MODEL), "--shape", "x=3x8", "--device", "reference")
