import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { createCatalog } from '../../src/nl2sql/catalog/catalog.ts';

const table = (name, columns = [], rest = {}) => ({
  name,
  columns: columns.map((column) => (typeof column === 'string' ? { name: column } : column)),
  ...rest,
});
const references = (...tables) => ({ foreignKeys: tables.map((refTable) => ({ column: 'ref', refTable })) });
const catalogOf = (...tables) => createCatalog([{ db: 'main', tables }]);
const tablesFor = (catalog, question, limit) => catalog.recommend(question, { limit }).map((hit) => hit.table);
const placesFor = (catalog, question, limit) =>
  catalog.recommend(question, { limit }).map((hit) => `${hit.db}.${hit.table}`);

const shop = {
  db: 'shop',
  tables: [
    table('customers', ['name', 'city', 'address1']),
    table('orders', ['placed_at', 'status'], references('customers')),
    table('order_items', ['quantity'], references('orders', 'products')),
    table('products', ['name', 'price']),
    table('warehouses', ['capacity']),
  ],
};
const music = {
  db: 'music',
  tables: [table('artist', ['name']), table('album', ['title'], references('artist')), table('track', ['composer'])],
};
const chinese = {
  db: '商城',
  tables: [
    table('客户', ['姓名', '城市', '人气']),
    table('订单', ['金额', { name: '账期', comment: '付款的天数' }], references('客户')),
    table('商品库存', ['价格', '显示器']),
  ],
};
const all = createCatalog([shop, music, chinese]);

describe('ranking', () => {
  test.each([
    ['Who is the composer?', 'music.track'],
    ['average prices', 'shop.products'],
    ['Which cities?', 'shop.customers'],
    ['哪个城市的人最多？', '商城.客户'],
    ['库存还剩多少', '商城.商品库存'],
    ['有哪些显示器', '商城.商品库存'],
  ])('%s', (question, best) => {
    expect(placesFor(all, question)[0]).toBe(best);
  });

  test('gives five at most by default, best first, and ties in catalog order', () => {
    const catalog = catalogOf(...[...'uvwxyz'].map((name) => table(name, ['price'])), table('prices'));
    const hits = catalog.recommend('price');
    expect(hits.map((hit) => hit.table)).toEqual(['prices', 'u', 'v', 'w', 'x']);
    expect(hits[0].score).toBeGreaterThan(hits[1].score);
    expect(catalog.recommend('price', { limit: 100 })).toHaveLength(7);
  });

  test('brings in the table that joins two matches, but no unrelated one', () => {
    const catalog = catalogOf(
      table('exam'),
      table('pupil'),
      table('club'),
      table('link', [], references('pupil', 'club')),
    );
    expect(tablesFor(catalog, 'pupils in clubs')).toEqual(['pupil', 'club', 'link']);
  });

  test('prefers the database that matches the rest of the question', () => {
    const catalog = createCatalog([
      { db: 'one', tables: [table('staff'), table('ship')] },
      { db: 'two', tables: [table('staff'), table('ward')] },
    ]);
    expect(placesFor(catalog, 'staff per ward', 2).sort()).toEqual(['two.staff', 'two.ward']);
  });

  test("a database's comment breaks a tie", () => {
    const tables = [table('staff')];
    const catalog = createCatalog([
      { db: 'one', tables },
      { db: 'two', comment: 'hospital', tables },
    ]);
    expect(placesFor(catalog, 'hospital staff')).toEqual(['two.staff', 'one.staff']);
  });

  test('ignores foreign keys to itself and to tables outside the catalog', () => {
    const linked = catalogOf(table('staff', [], references('staff', 'gone')));
    expect(linked.recommend('staff')).toEqual(catalogOf(table('staff')).recommend('staff'));
  });

  test.each(['', ' \n', '?!', 'hello', 'what is the weather like today', 'show me all of them', '1', 'music'])(
    'nothing is relevant to %j',
    (question) => {
      expect(all.recommend(question)).toEqual([]);
      expect(all.isWeakMatch(question)).toBe(true);
    },
  );

  test.each(['今天天气怎么样', '今天的天气', '人', '请告诉我有哪些'])(
    'stray characters in %s match nothing',
    (question) => {
      expect(all.recommend(question)).toEqual([]);
    },
  );
});

describe('identifiers', () => {
  test.each([
    ['unitPrice', 'price'],
    ['UNIT_PRICE', 'price'],
    ['UNITPRICE', 'unit prices'],
    ['unit_price', 'unitprice'],
    ['HTTPStatus', 'status'],
    ['userIDs', 'id'],
    ['sales2024', 'sales'],
    ['ＳＫＵ', 'sku'],
    ['sku', 'ＳＫＵ'],
    ['q3', 'Ｑ３'],
    ['用户ID', '用户'],
    ['größe', 'Größe'],
  ])('the column %s is found by %s', (column, question) => {
    expect(tablesFor(catalogOf(table('first', ['colour']), table('second', [column])), question)).toEqual(['second']);
  });

  test('digits tell tables apart', () => {
    expect(tablesFor(catalogOf(table('sales2023'), table('sales2024')), 'sales in ２０２４')[0]).toBe('sales2024');
  });

  test("a run-together name is split into the catalog's own words", () => {
    const catalog = catalogOf(table('country', ['language']), table('countrylanguage'), table('city'));
    expect(tablesFor(catalog, 'languages')).toContain('countrylanguage');
  });

  test.each(['__proto__', 'constructor', 'toString'])('%s works as any name does', (name) => {
    const databases = [{ db: name, tables: [table(name, [name]), table('stock')] }];
    expect(placesFor(createCatalog(databases), name)).toEqual([`${name}.${name}`]);
    expect(tablesFor(createCatalog([shop], { glossary: { [name]: 'capacity' } }), name)).toEqual(['warehouses']);
    expect(all.recommend(name)).toEqual([]);
  });
});

describe('a table that the question names', () => {
  const COLUMNS = Array.from({ length: 40 }, (_, at) => `field${at}`);
  const rivals = { db: 'rivals', tables: ['r1', 'r2', 'r3'].map((name) => table(name, COLUMNS)) };
  const against = (named, mention) =>
    tablesFor(createCatalog([rivals, { db: 'crm', tables: [named] }]), `${COLUMNS.join(' ')} ${mention}`, 2);

  test.each([
    ['order_items', 'ORDER_ITEMS'],
    ['order_items', 'order items'],
    ['OrderItems', 'orderitems'],
    ['user', 'crm.user'],
    ['user', '查user表'],
    ['show', 'show'],
    ['订单', '上个月的订单有多少'],
    ['船', '有多少艘船'],
  ])('%s is kept for %s', (name, mention) => {
    expect(against(table(name), mention)).toEqual(['r1', name]);
  });

  test.each([
    ['user', 'user_id'],
    ['user', 'superuser'],
    ['order_items', 'order, items'],
  ])('%s is not named by %s', (name, mention) => {
    expect(against(table(name), mention)).toEqual(['r1', 'r2']);
  });

  test('is not a Chinese name that only stands inside a longer one', () => {
    const catalog = createCatalog([rivals, { db: 'crm', tables: [table('订单'), table('订单明细')] }]);
    expect(tablesFor(catalog, `${COLUMNS} 订单明细`, 3)).toEqual(['r1', 'r2', '订单明细']);
    expect(tablesFor(catalog, `${COLUMNS} 订单和订单明细`, 3)).toEqual(['r1', '订单明细', '订单']);
  });

  test('may be named by an alias', () => {
    expect(against(table('t_usr', [], { aliases: ['会员'] }), '会员')).toEqual(['r1', 't_usr']);
  });

  const tenants = Array.from({ length: 300 }, (_, at) => ({ db: `tenant${at}`, tables: [table('user')] }));

  test('takes one place, however many databases have it', () => {
    const places = placesFor(createCatalog([...tenants, rivals]), `user ${COLUMNS.join(' ')}`, 4);
    expect(places).toEqual(['rivals.r1', 'rivals.r2', 'rivals.r3', 'tenant0.user']);
  });

  test('is the one in the database or schema that the question gives', () => {
    const better = { db: 'better', tables: [table('user', COLUMNS)] };
    expect(placesFor(createCatalog([better, ...tenants]), `tenant42.user ${COLUMNS}`, 1)).toEqual(['tenant42.user']);
    const schemas = catalogOf(table('user', COLUMNS, { schema: 'app' }), table('user', [], { schema: 'audit' }));
    expect(tablesFor(schemas, `"audit"."user" ${COLUMNS}`, 1)).toEqual(['audit.user']);
  });

  test('gives way to better ones when more are named than the limit', () => {
    const question = 'warehouses, track composer, album title';
    expect(tablesFor(all, question, 2).sort()).toEqual(['album', 'track']);
  });
});

describe('synonyms', () => {
  test('aliases of tables and columns', () => {
    const catalog = catalogOf(
      table('t1', [], { aliases: ['client'] }),
      table('t2', [{ name: 'amt', aliases: ['营收'] }]),
    );
    expect(tablesFor(catalog, 'our clients')).toEqual(['t1']);
    expect(tablesFor(catalog, '去年的营收')).toEqual(['t2']);
  });

  const glossary = { 专辑: 'album', 'storage site': ['warehouses', 'composer'], 天气: 'weather', '': 'track' };
  const catalog = createCatalog([shop, music], { glossary });

  test('glossary phrases are found inside the question, inflected too', () => {
    expect(tablesFor(catalog, '一共有多少张专辑')[0]).toBe('album');
    expect(tablesFor(catalog, 'Our Storage Sites')).toEqual(['warehouses', 'track']);
    expect(tablesFor(catalog, 'site storage')).toEqual([]);
  });

  test('a glossary phrase is a match only if its words are in the catalog', () => {
    expect(catalog.isWeakMatch('AC/DC 有多少张专辑')).toBe(false);
    expect(catalog.isWeakMatch('天气怎么样')).toBe(true);
  });
});

describe('isWeakMatch', () => {
  const english = createCatalog([shop, music]);

  test.each([
    '哪位歌手的专辑最多？',
    'AC/DC 有多少张 album 以外的曲目',
    'Name a good recipe using leftover rice, eggs and spring onions',
  ])('is true for %s over English names', (question) => {
    expect(english.isWeakMatch(question)).toBe(true);
  });

  test.each(['How many albums does AC/DC have?', 'Which orders are from 北京市?'])('is false for %s', (question) => {
    expect(english.isWeakMatch(question)).toBe(false);
  });

  test('is false for a Chinese question over Chinese names', () => {
    expect(all.isWeakMatch('Alice 上个月的订单金额是多少')).toBe(false);
  });

  test('appended search terms rescue a weak question', () => {
    expect(tablesFor(english, '哪位歌手的专辑最多？ artist album').sort()).toEqual(['album', 'artist']);
  });
});

describe('input', () => {
  test('defaults are filled in', () => {
    const columns = [{ name: 'id', type: '', comment: '', primaryKey: false, aliases: [] }];
    expect(catalogOf(table('t', ['id'], { comment: null })).databases).toEqual([
      { db: 'main', comment: '', tables: [{ name: 't', comment: '', aliases: [], columns, foreignKeys: [] }] },
    ]);
  });

  test('a catalog or a database may be empty', () => {
    expect(createCatalog([]).recommend('orders')).toEqual([]);
    expect(tablesFor(createCatalog([{ db: 'album', tables: [] }, music]), 'album')).toEqual(['album', 'artist']);
  });

  test.each([
    [{}, 'The top level must be an array'],
    [[null], '0 must be an object'],
    [[{ db: 'shop' }], '0.tables is required (in database "shop")'],
    [
      [music, { db: 'shop', tables: [table('orders', [''])] }],
      '1.tables.0.columns.0.name must not be empty (in table "orders" of database "shop")',
    ],
    [[shop, shop], 'database "shop" is listed twice'],
    [[{ db: 'shop', tables: [table('t'), table('t')] }], 'table "t" of database "shop" is listed twice'],
  ])('bad catalog %#', (databases, message) => {
    expect(() => createCatalog(databases)).toThrow(`Invalid catalog: ${message}`);
  });

  test.each([0, -1, 1.5, Number.NaN, Number.POSITIVE_INFINITY, '5', null])('bad limit %s', (limit) => {
    expect(() => all.recommend('orders', { limit })).toThrow(/limit must be/);
  });

  test('bad glossary or question', () => {
    expect(() => createCatalog([], { glossary: { 专辑: 1 } })).toThrow('glossary.专辑');
    expect(() => all.recommend(42)).toThrow('question must be a string');
    expect(() => all.isWeakMatch()).toThrow('question is required');
  });

  test.each(['a', 'y', 'aB', '雨', '1', '_', 'a.', '\u0301\u0316'])(
    'a table is found after 10,000 characters of %s',
    (filler) => {
      expect(tablesFor(all, `${filler.repeat(10_000 / filler.length)} track`)).toEqual(['track']);
    },
  );

  test('any question gives distinct tables, best first, within the limit', () => {
    const piece = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('orders', 'name', '订单', ' ', 'album'));
    fc.assert(
      fc.property(fc.array(piece), fc.integer({ min: 1, max: 12 }), (pieces, limit) => {
        const hits = all.recommend(pieces.join(''), { limit });
        expect(new Set(hits.map((hit) => hit.table)).size).toBe(Math.min(hits.length, limit));
        expect(hits).toEqual(hits.filter(({ score }) => score > 0).sort((a, b) => b.score - a.score));
      }),
    );
  });
});
