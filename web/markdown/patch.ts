/**
 * Makes the children of `parent`, from an index on, equal to `wanted`. Nodes that are already right stay, so the
 * browser lays out only what is new, and a selection or a click in a growing block survives.
 */
export function patchChildren(parent: Node, wanted: ChildNode[], from = 0): void {
  const present = [...parent.childNodes].slice(from);
  for (const [index, node] of wanted.entries()) {
    const old = present[index];
    if (old === undefined) parent.appendChild(node);
    else if (!old.isEqualNode(node)) patch(old, node);
  }
  for (const old of present.slice(wanted.length)) old.remove();
}

function patch(old: ChildNode, wanted: ChildNode): void {
  if (old instanceof Text && wanted instanceof Text && wanted.data.startsWith(old.data)) {
    old.appendData(wanted.data.slice(old.length));
  } else if (old.cloneNode().isEqualNode(wanted.cloneNode())) {
    patchChildren(old, [...wanted.childNodes]);
  } else {
    old.replaceWith(wanted);
  }
}
