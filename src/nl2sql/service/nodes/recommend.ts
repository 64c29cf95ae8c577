import type { Recommendation } from '../../catalog/table-search.ts';
import { NL2SQLNode } from '../../client/events.ts';
import { type Dataset, nameOf } from '../dataset.ts';
import { inLanguageOf, type NodeContext, NodeFailure, type PipelineNode } from '../node.ts';
import { searchTermsPrompt } from '../prompts.ts';
import type { PipelineSettings } from '../settings.ts';
import { headingOf, tableText } from '../table-text.ts';

const MAX_TERMS_LENGTH = 1000;

/** Chooses the tables for a question, best first. */
export function recommendNode(dataset: Dataset, { maxTables: limit, maxSchemaChars }: PipelineSettings): PipelineNode {
  const { search, entries } = dataset;
  const fitsWhole = fits(dataset, maxSchemaChars);

  const choose = async ({ question, ask }: NodeContext): Promise<Recommendation[]> => {
    const matched = search.recommend(question, { limit });
    if (matched.length > 0 && !search.isWeakMatch(question)) return matched;
    if (fitsWhole) {
      const listed = new Set(matched.map((name) => dataset.find(name)));
      return [
        ...matched,
        ...entries.filter((entry) => !listed.has(entry)).map((entry) => ({ ...nameOf(entry), score: 0 })),
      ];
    }
    const terms = await ask(searchTermsPrompt(question, dataset));
    const found = search.recommend(`${question}\n${terms.slice(0, MAX_TERMS_LENGTH)}`, { limit });
    return found.length > 0 ? found : matched;
  };

  return {
    name: NL2SQLNode.GET_REC_DATASET,
    async run(context: NodeContext): Promise<Recommendation[]> {
      const tables = await choose(context);
      if (tables.length === 0) {
        throw new NodeFailure(
          inLanguageOf(
            context.question,
            'No table in the catalog matches the question. Name a table or a column, or have the term added to the glossary.',
            '没有找到与问题相关的表。请在问题中写出表名或字段名，或请管理员把这个词加入术语表。',
          ),
        );
      }
      for (const { db, table } of tables) context.note(`${db}.${table}`);
      return tables;
    },
  };
}

function fits(dataset: Dataset, budget: number): boolean {
  let room = budget - dataset.search.databases.reduce((total, { db }) => total + headingOf(db).length, 0);
  return dataset.entries.every((entry) => {
    room -= tableText(dataset, entry).length;
    return room >= 0;
  });
}
