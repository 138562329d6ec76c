library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

package types is
  type item_t is record
    Value : signed(7 downto 0);
    Tag   : std_logic_vector(3 downto 0);
  end record;
  type pair_t is array (0 to 1) of std_logic_vector(5 downto 0);
  type sums_t is array (natural range <>) of integer range -2**14 to 2**14 - 1;
  subtype level_t is integer range -128 to 127;
  type levels_t is array (natural range <>) of level_t;

  type op_t is (SHIFT, QUOTIENT, REMAINDER, MODULUS, LEAST, SIZE);
  type timing_t is record
    clk   : std_logic;
    valid : boolean;
  end record;
  type operands_t is record
    op : op_t;
    a  : signed(7 downto 0);
    b  : integer range -5 to 20;
  end record;
  type grid_t is array (0 to 1, 2 downto 0) of std_logic;
  type rows_t is array (natural range <>) of unsigned;
end;
