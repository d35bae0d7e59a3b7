"""import, export, check and tree."""

FIRST = "spell-out-ten.patch"
SECOND = "gpu-spell-out-20-la-zoe.patch"


def test_the_real_series_checks(project):
    assert "no fuzz and no offset" in project.run("check")


def test_a_round_trip_changes_nothing(toy):
    before = toy.series_files()
    assert before["series"].splitlines()[1:] == [FIRST, SECOND]
    assert before[FIRST].startswith(
        "From: Ada <ada@example.org>\nSubject: Spell out ten\n\nFrom 10 on, digits wrap.\n---\n"
        f"diff --git a/{toy.KERNEL} b/{toy.KERNEL}\n"
    )
    # Another person, on another day, with other settings.
    toy.env["GIT_COMMITTER_DATE"] = "2001-02-03T04:05:06Z"
    settings = "[diff]\nnoprefix = true\ncontext = 8\n[core]\nabbrev = 20\n[color]\nui = always\n"
    (toy.folder / "gitconfig").write_text(settings)
    toy.run("import", "again")
    assert (toy.folder / "again" / toy.KERNEL).read_text() == toy.SECOND
    assert toy.git("again", "show", f"stock:{toy.KERNEL}") == toy.STOCK
    toy.run("export", "again")
    assert toy.series_files() == before
    assert "2 patches change 2 files" in toy.run("check")


def test_export_removes_a_dropped_patch(toy):
    toy.git("tf", "reset", "--hard", "HEAD^")
    assert f"Removed {SECOND}" in toy.run("export", "tf")
    assert set(toy.series_files()) == {"series", FIRST}


def test_export_refuses_and_loses_nothing(toy):
    before, good = toy.series_files(), toy.git("tf", "rev-parse", "HEAD").strip()

    def refuses(message):
        assert message in toy.run("export", "tf", status=1)
        assert toy.series_files() == before
        toy.git("tf", "reset", "--hard", good)
        toy.git("tf", "clean", "--force")

    for commit, files, message in [
        ("fixup! Spell out ten", {"a": "a\n"}, "--autosquash"),
        ("Give no reason", {"a": "a\n"}, "has no body"),
        ("Spell out ten!\n\nAgain.", {"a": "a\n"}, "two commits would both be"),
        ("Change nothing\n\nWhy not.", {}, "changes nothing"),
        ("Add a blob\n\nWhy not.", {"a": "\0"}, "binary file"),
        ("Rule a line\n\nAbove.\n---\nBelow.", {"a": "a\n"}, "read as a diff"),
    ]:
        toy.commit("tf", commit, files)
        refuses(message)
    for name in (toy.KERNEL, "forgotten.h"):
        toy.write("tf", {name: "edited\n"})
        refuses("not committed")
    toy.git("tf", "reset", "--hard", "stock")
    refuses("no commits")
    toy.git("tf", "tag", "--delete", "stock")
    refuses("needs a tag")


def test_import_into_another_release(toy):
    toy.write("next", {toy.KERNEL: "// A new first line\n" + toy.STOCK})
    toy.run("import", "next")
    assert (toy.folder / "next" / toy.KERNEL).read_text() == "// A new first line\n" + toy.SECOND
    assert "may hold the series already" in toy.run("import", "next", status=1)


def test_import_stops_at_a_conflict_and_can_go_on(toy):
    before = toy.series_files()
    toy.write("next", {toy.KERNEL: toy.STOCK.replace("line 20", "line XX")})
    toy.git("next", "init", "--quiet")
    toy.commit("next", "The next release", {})
    message = toy.run("import", "next", status=1)
    assert f"{SECOND} (patch 2 of 2) conflicts in\n  {toy.KERNEL}" in message
    assert "<<<<<<<" in (toy.folder / "next" / toy.KERNEL).read_text()

    assert "in the middle of git am" in toy.run("export", "next", status=1)
    assert toy.series_files() == before

    toy.write("next", {toy.KERNEL: toy.SECOND})
    toy.git("next", "add", toy.KERNEL)
    toy.git("next", "am", "--continue")
    toy.run("export", "next")
    assert "-// line XX\n+// twenty\n" in toy.series_files()[SECOND]


def test_import_leaves_other_folders_alone(empty_toy):
    empty_toy.write("thesis", {"draft.txt": "words"})
    assert "neither empty nor" in empty_toy.run("import", "thesis", status=1)
    assert [path.name for path in (empty_toy.folder / "thesis").iterdir()] == ["draft.txt"]


def test_check_finds_each_fault(toy):
    good = toy.series_files()
    for name, old, new, message in [
        (FIRST, "@@ -7,7 +7,7 @@", "@@ -9,7 +9,7 @@", "only with an offset"),
        (FIRST, " // line 7\n", " // fuzzy\n", "does not apply"),
        (FIRST, "From 10 on, digits wrap.\n", "", "gives no reason"),
        (FIRST, "From: Ada", "Date: today\nFrom: Ada", "not in the format"),
        (FIRST, "Subject: Spell", "Subject: Write", "export would rewrite"),
        ("series", f"{SECOND}\n", "", "not in the order file"),
        ("series", FIRST, f"{FIRST}\n{FIRST}", "listed twice"),
        ("series", FIRST, f"{FIRST}\nlost.patch", "does not exist"),
    ]:
        assert old in good[name]
        toy.write("project/patches", good | {name: good[name].replace(old, new)})
        assert message in toy.run("check", status=1)


def test_trees(toy):
    patched, first, stock = toy.tree(), toy.tree("--through", FIRST), toy.tree("--stock")
    texts = [(tree / toy.KERNEL).read_text() for tree in (stock, first, patched)]
    assert texts == [toy.STOCK, toy.FIRST, toy.SECOND]
    assert (patched / "LICENSE").samefile(stock / "LICENSE")
    assert toy.tree() == patched == toy.tree("--through", SECOND.removesuffix(".patch"))
    assert FIRST in toy.run("tree", "--through", "misspelt", status=1)

    toy.write("project/patches", {SECOND: toy.series_files()[SECOND].replace("twenty", "vingt")})
    assert "vingt" in (toy.tree() / toy.KERNEL).read_text()


def test_a_failed_tree_is_not_cached(toy):
    toy.write("project/patches", {SECOND: toy.series_files()[SECOND].replace("line 20", "other")})
    for _ in range(2):
        assert f"{SECOND} does not apply" in toy.run("tree", status=1)


def test_changed_files(toy):
    code = "from tools.patches import series; print(*series.changed_files())"
    assert toy.python("-c", code).stdout.split() == [toy.KERNEL, "tensorflow/core/new.h"]
