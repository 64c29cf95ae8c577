import { NL2SQLNode } from '../../nl2sql/events.ts';
import type { Dataset, Origin } from '../dataset.ts';
import { clip, inLanguageOf, MAX_QUOTE_LENGTH, type NodeContext, NodeFailure, type PipelineNode } from '../node.ts';
import { sqlPrompt } from '../prompts.ts';
import { DatabaseTrouble } from '../sources/source.ts';
import { inlineSql, SqlExtractor } from '../sql/extractor.ts';
import { MAX_SQL_LENGTH, validateSql } from '../sql/validator.ts';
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
      const dialects = origins.map(({ db, dialect }): [string, Origin['dialect']] => [db, dialect]);

      const sql = await streamSql(context, sqlPrompt({ question, schema, dialects, notes }));
      const problem = await findProblem(sql, origins);
      if (problem === undefined) return sql;
      throw new NodeFailure(
        inLanguageOf(question, 'The SQL was refused: ', 'SQL 未通过校验：') + clip(problem, MAX_QUOTE_LENGTH),
      );
    },
  };
}

async function streamSql({ question, ask, write }: NodeContext, prompt: Parameters<typeof ask>[0]): Promise<string> {
  const extractor = new SqlExtractor();
  let sql = '';
  const send = (piece: string): Promise<void> | undefined => {
    sql += piece;
    if (sql.length > MAX_SQL_LENGTH)
      throw new NodeFailure(`The SQL is longer than the limit of ${MAX_SQL_LENGTH} characters`);
    return write(piece);
  };
  const reply = await ask(prompt, (piece) => send(extractor.add(piece)));
  await send(extractor.end());
  if (sql === '') await send(inlineSql(reply));
  if (sql === '') {
    const said = clip(reply, MAX_QUOTE_LENGTH);
    throw new NodeFailure(
      inLanguageOf(question, `The model wrote no SQL. ${said}`, `模型没有生成 SQL。${said}`).trim(),
    );
  }
  const doubt = extractor.doubtAbout(sql);
  if (doubt !== undefined) throw new NodeFailure(doubt);
  return sql;
}

/** The model does not say which database it wrote for, so any that it was shown may accept the query. */
async function findProblem(sql: string, origins: Origin[]): Promise<string | undefined> {
  let first: string | undefined;
  for (const { dialect, live } of origins) {
    const verdict = await validateSql(sql, dialect);
    const problem = verdict.problem ?? (await live?.check(sql, verdict.functions).catch(DatabaseTrouble.throw));
    if (problem === undefined) return undefined;
    first ??= problem;
  }
  return first;
}
