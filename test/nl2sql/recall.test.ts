import { describe, expect, test } from 'vitest';
import { createCatalog } from '../../src/nl2sql/catalog/catalog.ts';
import { isAbsent, questionsOf, recall, schemasOf } from '../support/nl2sql-data.js';

describe.skipIf(isAbsent)('table recall@5, all databases pooled', () => {
  test.each([
    ['spider', 91],
    ['chase', 82],
  ])('%s dev reaches %d', (set, floor) => {
    const catalog = createCatalog(schemasOf(set));
    expect(recall(() => catalog, questionsOf(set, 'dev'), 5)).toBeGreaterThanOrEqual(floor);
  });
});
