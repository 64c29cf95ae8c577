/** The `source` of a catalog that stands for the sample shop. */
export const SAMPLE_SOURCE = ':sample:';

/** A small shop with English names and Chinese comments, for trying the service without a database of one's own. */
export const SAMPLE_SHOP = `
CREATE TABLE customers ( -- 客户 customers and buyers
  id INTEGER PRIMARY KEY, -- 客户编号
  name TEXT NOT NULL, -- 客户名称
  kind TEXT NOT NULL, -- 客户类型: corporate 对公, retail 个人
  city TEXT, -- 所在城市
  manager_id INTEGER REFERENCES account_managers -- 客户经理
);
CREATE TABLE account_managers ( -- 客户经理 the staff who look after customers
  id INTEGER PRIMARY KEY, -- 经理编号
  name TEXT NOT NULL, -- 姓名
  branch TEXT -- 所属分行
);
CREATE TABLE credit_ratings ( -- 客户评级 each customer's credit rating
  customer_id INTEGER PRIMARY KEY REFERENCES customers, -- 客户编号
  grade TEXT NOT NULL, -- 评级等级
  expires_on DATE NOT NULL -- 到期日
);
CREATE TABLE products ( -- 商品 产品 the goods on sale
  id INTEGER PRIMARY KEY, -- 商品编号
  name TEXT NOT NULL, -- 商品名称
  category TEXT, -- 类别
  price NUMERIC NOT NULL, -- 单价 价格
  stock INTEGER NOT NULL -- 库存
);
CREATE TABLE orders ( -- 订单 purchases and sales
  id INTEGER PRIMARY KEY, -- 订单编号
  customer_id INTEGER NOT NULL REFERENCES customers, -- 客户编号
  ordered_on DATE NOT NULL, -- 下单日期
  status TEXT NOT NULL, -- 状态: paid 已付款, shipped 已发货, cancelled 已取消
  total NUMERIC NOT NULL -- 订单金额 销售额 amount spent, revenue
);
CREATE TABLE order_items ( -- 订单明细 the lines of each order
  order_id INTEGER NOT NULL REFERENCES orders, -- 订单编号
  product_id INTEGER NOT NULL REFERENCES products, -- 商品编号
  quantity INTEGER NOT NULL, -- 销量 units sold
  PRIMARY KEY (order_id, product_id)
);`;
