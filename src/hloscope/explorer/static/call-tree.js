// The call tree that the terminal prints, and which of its branches are open.
// A *branch* is a computation below one caller, or a group of small ones.

import { range } from "./data.js";
import { counted } from "./format.js";

const FIRST_ROWS = 16;
const FEW_ROWS = 3;

export class CallTree {
  #module;
  #calls;
  #open = new Set();
  #parents = new Map();
  #owners = new Map(); // the first branch of each computation

  /**
   * At first the entry is open, and as much more as fits in a few rows. Groups are shut,
   * unless there is nothing else to see.
   */
  constructor(module, calls) {
    this.#module = module;
    this.#calls = calls;
    let rows = 0;
    for (const branch of range(calls.children.length)) {
      const [members, children] = [calls.members.at(branch), calls.children.at(branch)];
      for (const child of children) this.#parents.set(child, branch);
      for (const member of members) {
        if (!this.#owners.has(member)) this.#owners.set(member, branch);
      }
      const isShown = this.#open.has(this.#parents.get(branch));
      const fits = isShown && members.length === 1 && rows + children.length <= FIRST_ROWS;
      if (branch === calls.roots[0] || fits) {
        this.#open.add(branch);
        rows += children.length;
      }
    }
    const [heaviest] = calls.children.at(calls.roots[0]);
    if (rows <= FEW_ROWS && heaviest !== undefined) this.#open.add(heaviest);
  }

  isOpen(branch) {
    return this.#open.has(branch);
  }

  toggle(branch) {
    if (!this.#open.delete(branch)) this.#open.add(branch);
  }

  /** Opens the branches that hide a computation. */
  openTo(computation) {
    const own = this.#owners.get(computation);
    let branch = this.#calls.members.count(own) > 1 ? own : this.#parents.get(own);
    for (; branch !== undefined; branch = this.#parents.get(branch)) this.#open.add(branch);
  }

  /** The rows in sight, parents first. An open group is followed by its members. */
  visible() {
    const { members, children, roots } = this.#calls;
    const items = [];
    const pending = roots.map((branch) => this.#item(branch)).reverse();
    while (pending.length) {
      const item = pending.pop();
      items.push(item);
      if (!this.isOpen(item.branch)) continue;
      for (const child of children.at(item.branch).reverse()) pending.push(this.#item(child, item));
      if (!item.isGroup) continue;
      const own = members.at(item.branch).map((computation) => this.#member(computation, item));
      for (const member of own.sort((a, b) => b.size - a.size)) items.push(member);
    }
    return items;
  }

  #item(branch, parent) {
    const calls = this.#calls;
    const members = calls.members.at(branch);
    const isGroup = members.length > 1;
    const name = `%${this.#module.computations.name[members[0]]}`;
    return {
      branch,
      parent,
      depth: parent ? parent.depth + 1 : 0,
      computation: members[0],
      name: isGroup ? counted(members.length, "computation") : name,
      size: calls.instructions[branch],
      weight: calls.weight[branch],
      calledAs: calls.called_by.at(branch) || (members[0] ? "never called" : "entry"),
      isGroup,
      isRepeat: calls.is_repeat[branch],
      folds: isGroup || calls.children.count(branch) > 0,
    };
  }

  #member(computation, group) {
    const size = this.#module.sizeOf(computation);
    return { parent: group.parent, depth: group.depth + 1, computation, size, isMember: true };
  }
}
