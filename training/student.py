"""The robust profile's network, in the form that learns. `app/lbph/robust/network.py` runs the result."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from app.kernels.arrays import Floats, Grey
from app.lbph.robust.histograms import CELL_BINS, CELLS, COLUMNS, ROWS
from app.lbph.robust.network import NORM_FLOOR, Network, deviations
from training.cover_direction import in_bytes

FEATURES, WIDE, HIDDEN = 48, 96, 512
# A cell's own weights only correct those that all cells share, and so learn more slowly.
_OWN_SHARE = 0.3


class Student(nn.Module):
    def __init__(self, some_counts: Grey, dimensions: int) -> None:
        """`some_counts`, with shape (faces, cells, bins), show what an average face's histograms are."""
        super().__init__()
        totals = np.sqrt(some_counts.sum(axis=2, keepdims=True), dtype=np.float32).sum(axis=0)
        self.average_face: Floats = np.sqrt(some_counts, dtype=np.float32).sum(axis=0) / totals
        self.shared = nn.Linear(CELL_BINS, FEATURES, bias=False)
        self.own = nn.Parameter(torch.zeros(CELLS, CELL_BINS, FEATURES))
        self.cell_biases = nn.Parameter(torch.zeros(CELLS * FEATURES))
        self.patch = nn.Conv2d(FEATURES, WIDE, 3, padding=1)
        self.correction = nn.Linear(WIDE, FEATURES, bias=False)
        self.linear = nn.Linear(CELLS * FEATURES, dimensions)
        self.hidden = nn.Linear(CELLS * FEATURES, HIDDEN)
        self.output = nn.Linear(HIDDEN, dimensions, bias=False)

    def forward(self, counts: Grey) -> Tensor:
        """Return the vectors for counts of shape (faces, cells, bins)."""
        inputs = torch.empty(counts.shape, dtype=torch.bfloat16)
        for row, face in zip(inputs, counts, strict=True):
            row.copy_(torch.from_numpy(deviations(face, self.average_face)))
        with torch.autocast("cpu", torch.bfloat16):
            cells = torch.bmm(inputs.transpose(0, 1), self._cell_weights()).transpose(0, 1)
            cells = cells + self.cell_biases.view(CELLS, FEATURES).bfloat16()
            cells = functional.rms_norm(cells, [FEATURES], eps=NORM_FLOOR).contiguous()
            patches = self.patch(cells.view(-1, ROWS, COLUMNS, FEATURES).permute(0, 3, 1, 2))
            cells = cells + self.correction(patches.permute(0, 2, 3, 1).reshape(-1, CELLS, WIDE).relu())
            face = cells.flatten(1)
            vectors: Tensor = self.linear(face) + self.output(self.hidden(face).relu())
        return vectors.float()

    @torch.no_grad()
    def network(self, centre: Floats, whitening: Floats) -> Network:
        """Return the network whose vector is `(vector - centre) @ whitening`."""

        def array(weights: Tensor) -> Floats:
            return np.ascontiguousarray(weights.detach().numpy())

        linear = whitening.T @ array(self.linear.weight)
        biases = (array(self.linear.bias) - centre) @ whitening
        return Network(
            self.average_face,
            *in_bytes(array(self._cell_weights().mT)),
            array(self.cell_biases.view(CELLS, FEATURES)),
            array(self.patch.weight.permute(2, 3, 1, 0).reshape(-1, WIDE)),
            array(self.patch.get_parameter("bias")),
            array(self.correction.weight.T),
            *in_bytes(np.vstack([linear, array(self.hidden.weight)])),
            np.concatenate([biases, array(self.hidden.bias)]),
            array(self.output.weight.T) @ whitening,
        )

    def _cell_weights(self) -> Tensor:
        return self.shared.weight.T + _OWN_SHARE * self.own
