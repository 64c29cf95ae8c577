/** Gathers `dict` pieces by node and task, so that tasks which interleave do not garble each other. */
export class NodeTexts {
  readonly #byNode = new Map<string, Map<number, string>>();

  add(node: string, task: number, piece: string): void {
    let byTask = this.#byNode.get(node);
    if (byTask === undefined) {
      byTask = new Map();
      this.#byNode.set(node, byTask);
    }
    byTask.set(task, (byTask.get(task) ?? '') + piece);
  }

  /** With no task, all of the node's tasks in the order in which they began, with a line break between them. */
  get(node: string, task?: number): string {
    const byTask = this.#byNode.get(node);
    return task === undefined ? [...(byTask?.values() ?? [])].join('\n') : (byTask?.get(task) ?? '');
  }
}
