// The public names of the table search. Inside the code, a catalog is only an entry of the `catalogs` setting.
export {
  createTableSearch as createCatalog,
  type Recommendation,
  type TableSearch as Catalog,
} from './table-search.ts';
