import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Watch(TorchDispatchMode):
    """Notes torch's operations, views included, and the bytes of the largest tensor that one of them allocates."""

    def __init__(self):
        super().__init__()
        self.operations, self.largest = [], 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        self.operations.append(str(operation))
        if not any(each.alias_info for each in operation._schema.returns):
            sizes = [each.nbytes for each in tree_leaves(result) if isinstance(each, torch.Tensor)]
            self.largest = max([self.largest, *sizes])
        return result
