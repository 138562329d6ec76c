-- Ports and generics of every type, and each operator that GHDL's Verilog gets wrong.
library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;
use work.types.all;

entity operators is
  generic (
    WIDTH : positive;
    ENABLED : boolean := false;
    PATTERN : std_logic_vector(WIDTH - 1 downto 0) := (others => '0');
    LEVEL : std_logic := '0';
    USUAL : op_t := SHIFT;
    STEPS : integer_vector(0 to 1) := (0, 0)
  );
  port (
    timing : in timing_t;
    input : in operands_t;
    grid : in grid_t;
    rows : in rows_t(1 to 2)(2 downto 0);
    output : out integer range -256 to 255;
    same : out op_t;
    corner : out std_logic;
    wide : out std_logic_vector(39 downto 0)
  );
end;

architecture rtl of operators is
  signal reg : signed(WIDTH - 1 downto 0) := (others => '0');
begin
  output <= to_integer(reg);

  process (timing.clk)
    variable a, b : signed(WIDTH - 1 downto 0);
  begin
    if rising_edge(timing.clk) and timing.valid then
      a := input.a;
      b := to_signed(input.b * 2 + 1, WIDTH);
      case input.op is
        when SHIFT => reg <= shift_right(a, to_integer(rows(2)));
        when QUOTIENT => reg <= a / b;
        when REMAINDER => reg <= a rem b;
        when MODULUS => reg <= a mod b;
        when LEAST => reg <= minimum(a, b);
        when others => reg <= abs a;
      end case;
      same <= input.op;
      corner <= grid(0, 1) xor LEVEL;
      wide <= x"8000000001" when ENABLED and input.op = USUAL else 32x"0" & PATTERN;
    end if;
  end process;
end;
