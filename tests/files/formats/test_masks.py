"""Two folders of masks give what their arrays do, or a refusal."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import f1_score

import crosstally as ct

FLAGS = ["--truth", "gold", "--pred", "run"]


def pairs(count=12, classes=2):
    random = np.random.default_rng(0)
    found = {}
    for number in range(count):
        truth = random.integers(classes, size=random.integers(3, 30, 2), dtype=np.uint8)
        found[f"{number // 2}/image {number:02}"] = truth, truth * (random.random(truth.shape) > random.random() / 2)
    return found


def with_palette(mask):
    image = Image.fromarray(mask)
    image.putpalette([255, 255, 255, 128, 0, 0, 0, 128, 0])
    return image


SAVED_AS = {
    "grey.png": Image.fromarray,
    "palette.png": with_palette,
    "bits.png": lambda mask: Image.fromarray(mask > 0),
    "colour.PNG": lambda mask: Image.fromarray(mask).convert("RGB"),
    "alpha.png": lambda mask: Image.fromarray(mask).convert("RGBA"),
    "wide.tif": lambda mask: Image.fromarray(mask.astype(np.uint16)),
    "floats.tiff": lambda mask: Image.fromarray(mask.astype(np.float32)),
}


def save(side, masks, kind="grey.png"):
    shutil.rmtree(side, ignore_errors=True)
    for name, mask in masks.items():
        Path(side, name).parent.mkdir(parents=True, exist_ok=True)
        SAVED_AS[kind](mask).save(Path(side, name + Path(kind).suffix))


def save_both(masks, kind="grey.png", scales=(1, 1)):
    save("gold", {name: both[0] * np.uint8(scales[0]) for name, both in masks.items()})
    save("run", {name: both[1] * np.uint8(scales[1]) for name, both in masks.items()}, kind)


@pytest.mark.parametrize("kind", SAVED_AS)
def test_masks_of_any_size_and_kind_are_paired_by_name(kind, folder, backend):
    masks = pairs()
    save_both(masks, kind)
    Path("run/.DS_Store").touch()
    Path("gold/classes.txt").touch()
    flat = [[mask.ravel() for mask in side] for side in zip(*masks.values(), strict=True)]
    pooled = ct.count_files(truth="gold", pred="run", backend=backend)
    assert pooled == ct.count(*flat)
    assert pooled.interval("dice", label=1) == ct.count(*flat).interval("dice", label=1)

    each = ct.count_by("gold", "run", axis=0, data=ct.scan(None), backend=backend)
    expected = {name: f1_score(truth.ravel(), pred.ravel()) for name, (truth, pred) in masks.items()}
    assert {name: cm.dice(label=1) for name, cm in each.items()} == pytest.approx(expected)
    padded = [np.array([np.pad(mask, (0, 900 - mask.size)) for mask in side]) for side in flat]
    assert each.interval("dice", label=1)[:3] == pytest.approx(
        ct.count_by(*padded, axis=0).interval("dice", label=1)[:3]
    )


def test_the_command_scores_each_image_and_takes_folders_as_clusters(cli):
    save_both(pairs(), scales=(255, 255))
    flags = [*FLAGS, "--axis", 0, "--metric", "dice", "--label", 255, "--json"]
    found = json.loads(cli("score", *flags, "--save", "a.json"))
    assert [each["group"] for each in found["groups"]] == list(pairs())
    assert found["mean_interval"][0] < found["mean"] < found["mean_interval"][1]
    assert json.loads(cli("score", *flags, "--cluster", "folder"))["independent"] == "clusters"
    shutil.copy("a.json", "b.json")
    assert "Both results have the image" in cli("merge", "a.json", "b.json", fails=True)
    listed = json.loads(cli("mistakes", *FLAGS, "--columns", "image", "--json"))["rows"]
    assert len(listed) == sum((truth != pred).sum() for truth, pred in pairs().values())
    assert all(pairs()[row["image"]][0].flat[row["position"]] for row in listed[::50])


def test_the_pages_of_a_tiff_are_a_volume(folder):
    volumes = np.random.default_rng(0).integers(2, size=(2, 4, 5, 6), dtype=np.uint8)
    for side, volume in zip(("gold", "run"), volumes, strict=True):
        Path(side).mkdir()
        first, *rest = map(Image.fromarray, volume)
        first.save(f"{side}/a.tif", save_all=True, append_images=rest)
    assert ct.count_files(truth="gold", pred="run") == ct.count(*volumes.reshape(2, -1))


@pytest.mark.parametrize("scales", [(1, 255), (255, 1)])
def test_masks_of_0_and_255_against_0_and_1_are_refused_with_a_remedy_that_works(scales, cli):
    save_both(pairs())
    expected = json.loads(cli("score", *FLAGS, "--json"))["counts"]
    save_both(pairs(), scales=scales)
    remedy = f"{scales[1]}={scales[0]}"
    assert remedy in cli("score", *FLAGS, fails=True)
    assert json.loads(cli("score", *FLAGS, "--map-pred", remedy, "--json"))["counts"] == expected


def test_some_masks_of_0_and_255_among_others_of_0_and_1_are_refused(cli):
    masks = pairs()
    save_both(masks, scales=(255, 255))
    for name in list(masks)[:2]:
        Image.fromarray(masks[name][1]).save(f"run/{name}.png")
    assert "marks its pixels with 1, but" in cli("score", *FLAGS, fails=True)


@pytest.mark.parametrize("highest", [255, 180, 60])
def test_soft_masks_need_a_threshold_on_their_own_scale(highest, cli):
    masks = pairs()
    random = np.random.default_rng(0)
    soft = {name: random.integers(highest + 1, size=both[0].shape, dtype=np.uint8) for name, both in masks.items()}
    save_both(masks, scales=(255, 1))
    save("run", soft)
    assert "soft" in cli("score", *FLAGS, fails=True)
    flags = ["--truth", "gold", "--score", "run", "--positive", 255, "--json", "--threshold"]
    assert "such as 128" in cli("score", *flags, 0.5, fails=True)
    right = sum(((soft[name] >= 40) == both[0]).sum() for name, both in masks.items())
    assert np.trace(json.loads(cli("score", *flags, 40))["counts"]) == right


def test_a_border_of_255_is_ignored_on_request(folder):
    masks = {name: (np.pad(t, 1, constant_values=255), np.pad(p, 1)) for name, (t, p) in pairs(classes=3).items()}
    save_both(masks, "palette.png")
    expected = sum(ct.count(*both) for both in pairs(classes=3).values())
    np.testing.assert_array_equal(ct.count_files(truth="gold", pred="run", ignore_index=255).counts, expected.counts)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "gold/0/image 00.png' has no partner of the same name in 'run'"),
        (lambda path: shutil.copy(path, "run/extra.png"), "extra.png' has no partner of the same name in 'gold'"),
        (lambda path: shutil.copy(path, path.with_suffix(".tif")), "have the same name"),
        (lambda path: shutil.copy(path, "run/extra.jpg"), "would be left out"),
        (lambda path: path.write_bytes(path.read_bytes()[:-30]), "cannot be read"),
        (lambda path: Image.open(path).copy().save(path, "JPEG"), "cannot be read"),
        (lambda path: Image.new("L", (99, 7)).save(path), "is 99 x 7"),
        (lambda path: Image.new("RGB", (9, 9), "red").save(path), "has colours"),
        (lambda path: Image.new("LA", (9, 9)).save(path), "transparency"),
    ],
)
def test_a_folder_that_cannot_be_paired_is_refused(damage, message, cli):
    save_both(pairs())
    damage(Path("run/0/image 00.png"))
    assert message in cli("score", *FLAGS, fails=True)


def test_one_folder_is_not_both_sides(cli):
    save_both(pairs())
    assert "One folder" in cli("score", "--truth", "gold", "--pred", "./gold/", fails=True)


def test_a_linked_folder_is_read_and_scores_are_swept(folder):
    truth = np.tri(8, dtype=np.uint8)
    scores = np.random.default_rng(0).random((8, 8), np.float32)
    for side, name, pixels in (("gold", "a.png", truth), ("run", "a.tif", scores)):
        for place in (Path(side, "own"), Path(f"other_{side}")):
            place.mkdir(parents=True)
            Image.fromarray(pixels).save(place / name)
        Path(side, "linked").symlink_to(Path(f"other_{side}").absolute())
    found = ct.sweep("gold", "run", data=ct.scan(None))
    assert (found.total, found.roc_auc()) == (128, ct.sweep(truth.ravel(), scores.ravel()).roc_auc())


def test_a_soft_mask_of_16_bits_is_refused(folder):
    for side, pixels in (("gold", np.tri(8, dtype=np.uint8)), ("run", np.arange(64, dtype=np.uint16).reshape(8, 8))):
        Path(side).mkdir()
        Image.fromarray(pixels).save(f"{side}/a.png")
    with pytest.raises(ct.InputError, match="64 grey values"):
        ct.count_files(truth="gold", pred="run")


def test_reading_masks_on_threads_leaves_the_callers_warnings_on(folder):
    pixels = np.random.default_rng(0).integers(2, size=(256, 256), dtype=np.uint8)
    for side in ("gold", "run"):
        Path(side).mkdir()
        for number in range(64):
            Image.fromarray(pixels).save(f"{side}/{number}.png", compress_level=1)
    for _ in range(5):
        ct.count_files(truth="gold", pred="run", threads=4)
        assert ("ignore", None, Warning, None, 0) not in warnings.filters
