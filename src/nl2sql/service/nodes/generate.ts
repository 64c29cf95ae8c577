import type { Message } from '../../../core/messages.ts';
import { NL2SQLNode } from '../../client/events.ts';
import { DatabaseTrouble } from '../../engines/engine.ts';
import { MAX_SQL_LENGTH, validateSql } from '../../engines/validator.ts';
import type { Dataset, Origin } from '../dataset.ts';
import { clip, inLanguageOf, MAX_QUOTE_LENGTH, type NodeContext, NodeFailure, type PipelineNode } from '../node.ts';
import { sqlPrompt } from '../prompts.ts';
import { SqlExtractor } from '../sql/extractor.ts';
import { doubtAbout, extractLate } from '../sql/reply.ts';
import type { DatasetInfo } from './describe.ts';

/** Streams the model's SQL, and returns it once it has passed the checks. */
export function generateNode(dataset: Dataset): PipelineNode {
  return {
    name: NL2SQLNode.GENERATE_PROCESS,
    dependsOn: [NL2SQLNode.GET_REC_DATASET_INFO],
    async run(context: NodeContext): Promise<string> {
      const { question, results } = context;
      const { schema, databases } = results[NL2SQLNode.GET_REC_DATASET_INFO] as DatasetInfo;
      const origins = dataset.origins.filter(({ db }) => databases.includes(db));
      if (origins.length === 0) throw new NodeFailure('None of the described databases is in the catalog');
      origins.sort((a, b) => databases.indexOf(a.db) - databases.indexOf(b.db));
      const notes = [
        ...dataset.meaningsIn(question),
        ...Object.values(results).filter((result) => typeof result === 'string'),
      ];
      const sqlDialects = origins.map(({ db, sqlDialect }): [string, Origin['sqlDialect']] => [db, sqlDialect]);

      const sql = await streamSql(context, sqlPrompt({ question, schema, sqlDialects, notes }));
      const problem = await findProblem(sql, origins, dataset);
      if (problem === undefined) return sql;
      throw new NodeFailure(
        inLanguageOf(question, 'The SQL was refused: ', 'SQL 未通过校验：') + clip(problem, MAX_QUOTE_LENGTH),
      );
    },
  };
}

async function streamSql({ question, ask, write }: NodeContext, prompt: Message[]): Promise<string> {
  const streamed = new SqlExtractor();
  const send = (piece: string): Promise<void> | undefined => {
    if (streamed.sql.length <= MAX_SQL_LENGTH) return write(piece);
    throw new NodeFailure(`The SQL is longer than the limit of ${MAX_SQL_LENGTH} characters`);
  };
  const reply = await ask(prompt, (piece) => send(streamed.add(piece)));
  await send(streamed.end());
  const found = streamed.sql === '' ? extractLate(streamed.head) : streamed;
  // A model that declines may write only a SQL comment that says why.
  if (found === undefined || found.sql.replace(/--.*/g, '').trim() === '') {
    const said = clip(found?.sql ?? reply, MAX_QUOTE_LENGTH);
    throw new NodeFailure(
      inLanguageOf(question, `The model wrote no SQL. ${said}`, `模型没有生成 SQL。${said}`).trim(),
    );
  }
  if (found !== streamed) await write(found.sql);
  const doubt = doubtAbout(found);
  if (doubt !== undefined) throw new NodeFailure(doubt);
  return found.sql;
}

/** The model does not say which database it wrote for, so any of those whose tables it names most may accept the query. */
async function findProblem(sql: string, shown: Origin[], { entries }: Dataset): Promise<string | undefined> {
  const wordsOf = (text: string): string[] =>
    text
      .toLowerCase()
      .split(/[^\p{L}\p{N}_]+/u)
      .filter(Boolean);
  const words = new Set(wordsOf(sql));
  const countOf = (db: Origin): number =>
    entries.filter(({ origin, table }) => origin === db && wordsOf(table.name).every((word) => words.has(word))).length;
  // If the query names no known table, live databases go first: only they can refuse an unknown name.
  const scores = shown.map((origin) => (shown.length > 1 && countOf(origin)) || (origin.live ? 0.5 : 0));
  let first: string | undefined;
  for (const { sqlDialect, live } of shown.filter((_, index) => scores[index] === Math.max(...scores))) {
    const verdict = await validateSql(sql, sqlDialect);
    const problem = verdict.problem ?? (await live?.check(sql, verdict).catch(DatabaseTrouble.throw));
    if (problem === undefined) return undefined;
    first ??= problem;
  }
  return first;
}
