import type { VNode } from 'preact';

/** Figures with their names. One with no value is left out. */
export function Facts({ facts }: { facts: [name: string, value: string | null][] }): VNode {
  return (
    <dl class="facts">
      {facts.map(
        ([name, value]) =>
          value !== null && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
