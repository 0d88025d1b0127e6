"""What a user would write without genoslide, for benchmarks/tile_models.py.

python tile_peers.py top-k NETWORK SLIDES   one epoch of the second paper's recipe; odd slides are positive
python tile_peers.py filter FEATURES MASKS  a cross-validated logistic model of tumour tiles
"""

import sys
from pathlib import Path

import numpy as np

TILE = 224


def top_k(network, folder):
    import openslide
    import timm
    import torch
    from torch.utils.data import DataLoader
    from torchvision import transforms

    slides = [openslide.OpenSlide(path) for path in sorted(Path(folder).iterdir())]
    prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.2] * 3)])
    model = timm.create_model(network, num_classes=2)
    optimiser = torch.optim.Adam(model.parameters(), 2e-5, weight_decay=1e-3)

    def batches(tiles, size=32):
        def read(chosen):
            images = [slides[n].read_region(at, 0, (TILE, TILE)).convert("RGB") for n, at in chosen]
            return torch.stack([prepare(image) for image in images]), torch.tensor([n % 2 for n, _ in chosen])

        return DataLoader(tiles, size, collate_fn=read)

    @torch.no_grad()
    def best(number):
        width, height = slides[number].dimensions
        tiles = [(number, (x, y)) for y in range(0, height, TILE) for x in range(0, width, TILE)]
        scores = torch.cat([model.eval()(images).softmax(1)[:, 1] for images, _ in batches(tiles)])
        return [tiles[index] for index in scores.topk(10).indices]

    training = range(round(0.7 * len(slides)))
    for images, labels in batches([tile for number in training for tile in best(number)]):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model.train()(images), labels).backward()
        optimiser.step()
    for number in range(len(training), len(slides)):
        best(number)
    if network == "resnet34":  # The RNN starts from every slide's top tiles under the chosen network.
        for number in range(len(slides)):
            best(number)


def tile_filter(features, masks):
    import h5py
    from PIL import Image
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rows, labels, groups = [], [], []
    for path in sorted(Path(features).glob("*.h5")):
        mask = np.asarray(Image.open(Path(masks, f"{path.stem}.png"))) > 0
        with h5py.File(path) as file:
            rows.append(file["features"][:])
            corners = file["coords"][:] * mask.shape[1] // file.attrs["slide_width"]
        labels += [mask[y : y + 8, x : x + 8].mean() >= 0.5 for x, y in corners]
        groups += [path.stem] * len(corners)
    model, matrix = make_pipeline(StandardScaler(), LogisticRegression()), np.concatenate(rows)
    folds = GroupKFold(min(5, len(rows)))
    print(cross_val_score(model, matrix, labels, groups=groups, cv=folds, scoring="roc_auc"))
    model.fit(matrix, labels)


if __name__ == "__main__":
    {"top-k": top_k, "filter": tile_filter}[sys.argv[1]](*sys.argv[2:])
