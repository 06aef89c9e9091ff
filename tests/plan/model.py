"""The filesystem rules as the manual states them, on a tree that is only a dictionary.

It shares no code and no method with src/plan: it makes no mounts, and answers each question by
walking down from /. Where the manual leaves a choice, an answer is a set of what would be right.
"""
import fnmatch
import re
from collections import namedtuple
from os.path import basename, dirname, join

FOLDER, FILE = "folder", "file"  # any other value in a tree is a Link
Link = namedtuple("Link", "target")
Rule = namedtuple("Rule", "kind path optional", defaults=[False])
# `real` is None if the path leads nowhere. `passed` has every folder and link on the way.
Walk = namedtuple("Walk", "real exists links passed")
YES, NO, EITHER = {True}, {False}, {True, False}


def within(path, top):
    return path == top or path.startswith(top.rstrip("/") + "/")


def from_the_top(path):
    return ["/"] if path == "/" else [*from_the_top(dirname(path)), path]


def walk(tree, path):
    here, left, links, passed = "/", path.split("/"), [], []
    while left:
        name = left.pop(0)
        if tree.get(here) == FILE or len(links) > 40 or (name == ".." and here not in tree):
            return Walk(None, False, links, passed)
        if name == "..":
            passed.append(here)
            here = dirname(here)
        elif name not in ("", "."):
            here = join(here, name)
        if isinstance(node := tree.get(here), Link):
            links.append(here)
            passed.append(here)
            left[:0] = node.target.split("/")
            here = "/" if node.target.startswith("/") else dirname(here)
    return Walk(here, here in tree, links, passed)


def matches(tree, pattern):
    """For FOLDER/NAME and FOLDER/**/NAME, where only NAME has wildcards."""
    if not re.search(r"[*?]", pattern):
        return [pattern]
    folder, deep, name = re.fullmatch(r"(.*?)(/\*\*)?/([^/]*)", pattern).groups()
    return [path for path in tree if path != folder and fnmatch.fnmatchcase(basename(path), name)
            and (within(path, folder) if deep else dirname(path) == folder)]


class Model:
    def __init__(self, tree, rules, workspace, data_root, private, through_links=True):
        """A missing write path need not be made if a link that could be planted leads to it."""
        self.tree, self.workspace, self.data_root, self.private = dict(tree), workspace, data_root, private
        self.named = [(Rule("write", workspace), walk(tree, workspace))]
        self.named += [(rule._replace(path=path), walk(tree, path))
                       for rule in rules for path in matches(tree, rule.path)]
        self.live = [(rule, way) for rule, way in self.named if way.exists]
        self.made = {folder for rule, way in self.named if self.is_made(rule, way)
                     and (through_links or not any(map(self.could_be_planted, way.links)))
                     for folder in from_the_top(way.real) if folder not in tree}
        self.tree.update(dict.fromkeys(self.made, FOLDER))
        self.live = [(rule, way) for rule, way in self.named if way.real in self.tree]

    def is_made(self, rule, way):
        return rule.kind == "write" and way.real and not way.exists and within(way.real, self.data_root)

    def access(self, real, live=None):
        """none, read or write; or private, where the command has a folder of its own instead."""
        access, granted = "read", False
        for path in from_the_top(real):
            kinds = {rule.kind for rule, way in live or self.live if way.real == path}
            if path in self.private:
                access = "private"
            if path == dirname(self.workspace) and access == "read" and not granted:
                access = "none"
            granted = granted or bool(kinds & {"read", "write"})
            if "write" in kinds:
                access = "write"
            elif "read" in kinds and access != "write":
                access = "read"
            if "protect" in kinds and access == "write":
                access = "read"
            if "deny" in kinds or path == self.data_root:
                access = "none"
        return access

    def through(self, path):
        """Whether the host's file can be (read, written) by a name that may hold links."""
        way = walk(self.tree, path)
        access = self.access(way.real) if way.exists else "none"
        answers = {(access in ("read", "write"), access == "write")}
        promised = any(rule.path == path and rule.kind in ("read", "write") for rule, _ in self.live)
        if not promised and any(self.access(step) in ("none", "private") for step in way.passed):
            answers.add((False, False))
        return answers

    def could_be_planted(self, link):
        """By this run, by an earlier one with fewer denials, or by another repo's."""
        return within(link, self.data_root) or any(
            rule.kind == "write" and within(link, way.real) for rule, way in self.live)

    def leaves(self, link, real):
        places = [way.real for rule, way in self.live if rule.kind == "write" and within(link, way.real)]
        return self.access(link) == "write" and not any(within(real, place) for place in places)

    def refuses(self):
        grants = [(rule, way) for rule, way in self.named if rule.kind in ("read", "write")]
        if any(rule.kind == "write" and way.real not in self.tree and not rule.optional
               for rule, way in grants):
            return YES
        if self.access(self.workspace) == "none":
            return YES
        planted = [(rule, way) for rule, way in grants
                   if any(self.access(link) == "write" for link in way.links)]
        others = [item for item in self.live if item not in planted]
        if any(self.access(path) != self.access(path, others) for path in self.tree):
            return YES
        if any(way.exists and self.leaves(link, way.real) for _, way in planted for link in way.links[:1]):
            return YES
        if any(self.could_be_planted(link) for _, way in grants for link in way.links):
            return EITHER
        return NO

    def renames(self, real):
        """Whether the host's file, link or folder can be given another name in its folder."""
        if self.access(dirname(real)) != "write" or self.access(real) != "write":
            return NO
        below = [(rule, way) for rule, way in self.named
                 if any(within(path, real) for path in [*way.passed, way.real or "/"])]
        if any(within(path, real) and self.access(path) != "write"
               for path in (self.data_root, *self.private)):
            return NO
        if any(rule.kind in ("deny", "protect") and way.exists and self.takes_away(way.real)
               for rule, way in below):
            return NO
        return EITHER if below or any(within(path, real) for path in self.private) else YES

    def takes_away(self, real):
        return self.access(real) != self.access(real, [
            (rule, way) for rule, way in self.live if way.real != real or rule.kind in ("read", "write")])
