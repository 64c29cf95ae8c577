import type { PipelineNode } from './node.ts';

export interface OrderedNode {
  name: string;
  /** Its `dependsOn`, and the nodes that name it in their `before`. */
  dependencies: string[];
}

type Declared = Pick<PipelineNode, 'name' | 'dependsOn' | 'before'>;

/** Puts each node after its dependencies, and otherwise keeps their order. Throws if that cannot be done. */
export function orderNodes(nodes: readonly Declared[]): OrderedNode[] {
  const dependencies = new Map<string, string[]>();
  for (const { name, dependsOn = [] } of nodes) {
    if (dependencies.has(name)) throw new Error(`The pipeline has two nodes named "${name}"`);
    dependencies.set(name, [...dependsOn]);
  }
  for (const { name, dependsOn = [], before = [] } of nodes) {
    const unknown = [...dependsOn, ...before].find((other) => !dependencies.has(other));
    if (unknown !== undefined) throw new Error(`The node "${name}" names "${unknown}", which is not in the pipeline`);
    for (const later of before) dependencies.get(later)?.push(name);
  }

  const ordered = new Map<string, OrderedNode>();
  const visit = (name: string, path: string[]): void => {
    if (ordered.has(name)) return;
    if (path.includes(name)) {
      throw new Error(`The pipeline has a cycle: ${[...path.slice(path.indexOf(name)), name].join(' needs ')}`);
    }
    const own = dependencies.get(name) ?? [];
    for (const dependency of own) visit(dependency, [...path, name]);
    ordered.set(name, { name, dependencies: own });
  };
  for (const { name } of nodes) visit(name, []);
  return [...ordered.values()];
}
