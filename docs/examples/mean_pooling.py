"""The model in mean-pooling.onnx: it averages the atoms of each molecule."""

import torch


class MeanPooling(torch.nn.Module):
    def forward(self, atoms: torch.Tensor, molecule: torch.Tensor) -> torch.Tensor:
        index = molecule.unsqueeze(1).expand_as(atoms)
        pooled = atoms.new_zeros(2, atoms.shape[1])
        return pooled.scatter_reduce(0, index, atoms, "mean", include_self=False)


ATOMS = torch.tensor([[1.0, 10.0], [2.0, 20.0], [6.0, 60.0], [4.0, 40.0], [8.0, 80.0]])
MOLECULE = torch.tensor([0, 0, 0, 1, 1])
