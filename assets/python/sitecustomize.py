"""Makes Python import a project's code from an agent's worktree instead of the user's checkout.

An editable install records the path of the checkout, and no variable overrides that. Python runs this file at its
start, because its folder is in PYTHONPATH. Any version of Python may do so, so the syntax here is old.
"""

import os
import sys

PACKAGE_FOLDERS = ("site-packages", "dist-packages")


def is_inside(path, folder):
    return (path + os.sep).startswith(folder + os.sep)


class WorktreeFinder(object):
    """Asks Python's other finders for a module, and corrects an answer that leads into the checkout."""

    def __init__(self, worktree, checkouts, ignored):
        self.worktree = worktree
        self.checkouts = checkouts
        self.ignored = ignored
        # A prefix such as /usr can contain the checkout. Only one that is in the checkout holds no source.
        prefixes = [os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)]
        self.prefixes = [prefix for prefix in prefixes if not any(is_inside(top, prefix) for top in checkouts)]

    def counterpart(self, path):
        """The worktree's path for a path in the checkout's source, whether or not it exists. Otherwise None."""
        path = os.path.realpath(path)
        checkout = next((top for top in self.checkouts if is_inside(path, top)), None)
        if checkout is None or is_inside(path, self.worktree):
            return None
        below = path[len(checkout) :]
        if any(name in PACKAGE_FOLDERS for name in below.split(os.sep)):
            return None
        if any(is_inside(path, prefix) for prefix in self.prefixes):
            return None
        own = self.worktree + below
        if not os.path.exists(own) and any(is_inside(path, folder) for folder in self.ignored):
            return None
        return own

    def correct_search_path(self):
        for at, entry in enumerate(list(sys.path)):
            own = os.path.isabs(entry) and self.counterpart(entry)
            if not own:
                continue
            sys.path[at] = own
            # Older editable installs keep the package's version and entry points beside its source.
            names = os.listdir(entry) if os.path.isdir(entry) else []
            if any(name.endswith(".egg-info") and not os.path.exists(os.path.join(own, name)) for name in names):
                sys.path.append(entry)

    def find_spec(self, name, path=None, target=None):
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if self in sys.meta_path else []
        for finder in later:
            if not hasattr(finder, "find_spec"):
                return None
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                return self.correct_spec(name, spec)
        return None

    def correct_spec(self, name, spec):
        if not spec.has_location:
            # A namespace package has only folders. Python's own kind follows sys.path and is not a list.
            folders = spec.submodule_search_locations
            if isinstance(folders, list):
                folders[:] = [os.path.isabs(folder) and self.counterpart(folder) or folder for folder in folders]
            return spec
        own = self.counterpart(spec.origin)
        if own is None:
            return spec
        from importlib.util import spec_from_file_location

        # The agent may have turned a module into a package, or the reverse.
        stem = os.path.splitext(own)[0]
        if os.path.basename(stem) == "__init__":
            other = os.path.dirname(stem) + ".py"
        else:
            other = os.path.join(stem, "__init__.py")
        for file in (own, other):
            if os.path.isfile(file):
                return spec_from_file_location(name, file)
        message = (
            "No module named %r in the worktree. Python found only %s, which is in the user's checkout. "
            "If the module was deleted or renamed, change the import. If it is a built or uncommitted file, "
            "make it with the `setup` command or list it in .worktreeinclude." % (name, spec.origin)
        )
        error = ModuleNotFoundError if sys.version_info >= (3, 6) else ImportError
        raise error(message, name=name)


def use_worktree():
    lines = [line.partition(" ") for line in os.environ.get("PI_AGENTS_PYTHON", "").split("\n")]
    worktrees, checkouts, ignored = [
        [path for kind, _, path in lines if kind == wanted] for wanted in ("worktree", "checkout", "ignored")
    ]
    if not worktrees or sys.version_info < (3, 4):
        return
    finder = WorktreeFinder(worktrees[0], checkouts, ignored)
    try:
        # Whoever changes into the checkout wants its code.
        if finder.counterpart(os.getcwd()):
            return
    except OSError:
        pass
    finder.correct_search_path()
    sys.meta_path.insert(0, finder)


def run_other_sitecustomize():
    """This file hides any other of its name, such as Debian's or a coverage tool's."""
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    use_worktree()
    run_other_sitecustomize()
