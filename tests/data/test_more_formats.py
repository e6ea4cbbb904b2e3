"""LabelMe, CSV tables and annotation lines give the boxes that were written, and other formats are named."""

import pytest

from tests.data.writers import CAT, DOG, SCENES, contents, dataset, picture, read, refusal, source, write
from yolov3.data.source import open_split, open_splits


def table(header, row, scenes=SCENES):
    """`row` is formatted with a box's image, name, corners, sides and centre."""
    lines = [
        row.format(i=f"{stem}.jpg", n=name, x=x, y=y, r=r, b=b, w=r - x, h=b - y, cx=(x + r) // 2, cy=(y + b) // 2)
        for stem, objects in scenes.items()
        for name, x, y, r, b in objects
    ]
    return "\r\n".join([header, *lines]) + "\r\n"


TABLES = {
    "tensorflow": ("filename,width,height,class,xmin,ymin,xmax,ymax", "{i},80,40,{n},{x},{y},{r},{b}"),
    "makesense": (
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height",
        "{n},{x},{y},{w},{h},{i},80,40",
    ),
    "vott": ('"image","xmin","ymin","xmax","ymax","label"', '"{i}",{x}.0,{y},{r},{b},"{n}"'),
    "kaggle": ("image_id,width,height,x,y,w,h,class", "{i},80,40,{x},{y},{w},{h},{n}"),
    "centres": ("file\tlabel\tx_center\ty_center\twidth\theight", "{i}\t{n}\t{cx}\t{cy}\t{w}\t{h}"),
    "from zero": (",image,class,x0,y0,x1,y1", "7,{i},{n},{x},{y},{r},{b}"),
    "retinanet": ("", "/data/{i},{x},{y},{r},{b},{n}"),
    "spreadsheet": (
        "\ufeffsep=;\r\nMy boxes;;;;;\r\n\r\nFile name; Class ;X min (px);Y min;X max;Y max;",
        "{i};{n};{x},0;{y};{r};{b};\r\n;;;;;;",
    ),
}


@pytest.mark.parametrize("kind", TABLES)
def test_tables_name_their_columns_in_many_ways(kind, tmp_path, capsys):
    file = write(dataset(tmp_path, "images only") / "boxes.csv", table(*TABLES[kind]))
    assert read(tmp_path) == read(file) == SCENES
    assert capsys.readouterr().err == ""


def test_tables_give_splits_by_their_names_or_by_a_column(tmp_path):
    header, row = TABLES["tensorflow"]
    dataset(tmp_path, "images only", SCENES | {"sky": []})
    write(tmp_path / "train_labels.csv", table(header, row, {"a": SCENES["a"]}) + "sky.jpg,80,40,,,,,")
    write(tmp_path / "val_labels.csv", table(header, row, {"b": SCENES["b"]}))
    assert list(map(contents, open_splits(source(tmp_path)))) == [{"a": SCENES["a"], "sky": []}, {"b": [DOG]}]
    both = table(f"{header},split", row + ",Train").replace("30,Train\r\nb", "30,train\r\nb").removesuffix("Train\r\n")
    splits = open_splits(source(write(tmp_path / "both.csv", both + "val")))
    assert list(map(contents, splits)) == [{"a": SCENES["a"]}, {"b": [DOG]}]


def test_open_images_boxes_are_fractions(tmp_path):
    picture(tmp_path / "a.jpg")
    write(tmp_path / "boxes.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\na,cat,0.1,0.5,0.1,0.5,1")
    labels = open_split(source(tmp_path))
    assert (contents(labels), labels.objects.crowd.tolist()) == ({"a": [CAT]}, [True])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,8,4,wide,20", "boxes.csv:2: xmax is 'wide'"),
        ("filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,8,5,4,40,20", "boxes.csv:2: more cells than columns"),
        ("filename,class,xmin,ymin,xmax,ymax\na.jpg,,8,4,40,20", "boxes.csv:2: the class name is missing"),
        ("filename,class,xmin,ymin,xmax,ymax\ngone.jpg,cat,8,4,40,20", "boxes.csv:2: no image 'gone.jpg'"),
        ("filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,8,4,cat,1,1,4,2", "says 8x4"),
        ("filename,species,xmin,ymin,xmax,ymax\na.jpg,cat,8,4,40,20", "boxes.csv holds them, it needs a column"),
    ],
)
def test_a_faulty_table_is_named(rows, expected, tmp_path):
    write(dataset(tmp_path, "images only") / "boxes.csv", rows)
    assert expected in refusal(tmp_path)


def test_annotation_lines(tmp_path):
    dataset(tmp_path / "set/my photos", "images only", SCENES | {"sky": []})
    far = picture(tmp_path / "elsewhere/far.png")
    write(tmp_path / "set/model_data/pet_classes.txt", "cat\ndog\n")
    lines = f"D:\\my photos/a.jpg 8,4,40,20,0 20,10,60,30,1\n/x/b.jpg 20,10,60,30,1 \nsky.jpg\n{far} 8,4,40,20,0"
    file = write(tmp_path / "set/2007_train.txt", lines)
    assert read(file.parent, "train") == read(file) == SCENES | {"sky": [], "far": [CAT]}
    write(file, "a.jpg 8,4,40,20,0 8,4,40,20\nb.jpg 8,4,40,20,2")
    assert "txt:1: '8,4,40,20' is not x1,y1,x2,y2,id" in refusal(file) and "txt:2: class id 2" in refusal(file)


def shape(label, kind, *points, group=None):
    return {"label": label, "points": points, "group_id": group, "shape_type": kind}


def test_labelme(tmp_path, capsys):
    shapes = [
        shape("cat", "rectangle", (40, 20), (8, 4)),
        shape("cat", "rectangle", (8, 5), (40, 5), (40, 20), (8, 20)),
        shape("dog", "polygon", (20, 10), (30, 12), (25, 20), group=1),
        shape("dog", "polygon", (50, 20), (60, 30), (55, 28), group=1),
        shape("ball", "circle", (20, 20), (23, 24)),
        shape("nose", "point", (30, 15), group=1),
    ]
    dataset(tmp_path, "images only")
    write(tmp_path / "renamed.json", {"shapes": shapes, "imagePath": "..\\a.jpg", "imageHeight": 40, "imageWidth": 80})
    assert read(tmp_path) == {"a": [CAT, ("cat", 8, 5, 40, 20), DOG, ("ball", 15, 15, 25, 25)], "b": []}
    assert "'nose' is a point" in capsys.readouterr().err
    write(tmp_path / "b.json", {"shapes": [shape("cat", "rectangle", 8, 4, 40, 20)]})
    assert "shapes[0]: points is [8, 4, 40, 20]" in refusal(tmp_path)


def test_a_table_beside_the_labels_that_it_was_made_from_asks_no_question(tmp_path):
    write(dataset(tmp_path, "voc") / "boxes.csv", table(*TABLES["tensorflow"], {"a": [DOG]}))
    assert (read(tmp_path), read(tmp_path, format="csv")) == (SCENES, {"a": [DOG]})


@pytest.mark.parametrize(
    ("name", "file", "text"),
    [
        ("CreateML", "boxes.json", '[{"image": "a.jpg", "annotations": [{"label": "cat", "coordinates": {}}]}]'),
        ("CVAT", "annotations.xml", '<?xml version="1.0"?>\n<annotations><image name="a.jpg"/></annotations>'),
        ("VisDrone", "annotations/a.txt", "24,16,48,32,1,4,0,0\r\n"),
        ("DOTA", "labelTxt/a.txt", "24.0 16.0 72.0 16.0 72.0 48.0 24.0 48.0 cat 0"),
        ("KITTI", "label_2/a.txt", "Car 0.00 0 -1.58 8 4 40 20 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59"),
    ],
)
def test_a_format_that_is_not_read_is_named(name, file, text, tmp_path):
    write(dataset(tmp_path, "images only") / file, text)
    assert f"{file} is {name}" in refusal(tmp_path) and "COCO" in refusal(tmp_path)
