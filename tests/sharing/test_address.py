import pytest

from teamflow.errors import TeamflowError
from teamflow.sharing.address import parse_address


@pytest.mark.parametrize(
    ("typed", "url", "ref"),
    [
        ("https://example.com/acme/recipes@v1", "https://example.com/acme/recipes", "v1"),
        (
            "https://example.com:8443/r.git/@release/2.x",
            "https://example.com:8443/r.git",
            "release/2.x",
        ),
        ("https://example.com/r@review@1.2", "https://example.com/r", "review@1.2"),
        ("https://ci:p@ss@example.com/r@v1", "https://example.com/r", "v1"),
        ("https://token@example.com/r@v1", "https://example.com/r", "v1"),
        ("ssh://git@example.com/acme/r@team/a", "ssh://git@example.com/acme/r", "team/a"),
        ("ssh://git:word@[::1]:22/r@v1", "ssh://git@[::1]:22/r", "v1"),
        ("git@example.com:acme/r.git@team/a", "git@example.com:acme/r.git", "team/a"),
        ("work:/srv/r@v1", "work:/srv/r", "v1"),
        ("file:///srv/my recipes@v1", "file:///srv/my recipes", "v1"),
    ],
)
def test_an_address_is_split_and_loses_its_credentials(typed, url, ref):
    source, path = parse_address(f"git+{typed}#team/review.yaml")
    assert (source.url, source.ref, path) == (url, ref, "team/review.yaml")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("git+https://ci:hunter2@example.com/r#a.yaml", "has no tag, branch or commit"),
        ("git+ssh://git@example.com/r#a.yaml", "has no tag, branch or commit"),
        ("git+https://example.com/r@v1", "names no file"),
        ("git+https://ci:hunter2/x@example.com/r@v1#a.yaml", "has no https"),
        ("git+https://example.com/r@--all#a.yaml", "is no tag"),
        ("git+ext::program@v1#a.yaml", "has no https"),
        ("git+-o:r@v1#a.yaml", "has no https"),
    ],
)
def test_a_bad_address_is_explained_and_not_repeated(typed, expected):
    with pytest.raises(TeamflowError, match=expected) as raised:
        parse_address(typed)
    assert "hunter2" not in str(raised.value)
