-- ../mapper.sv in VHDL
library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;
use std.textio.all;

entity mapper is
  generic (
    TABLE : string; GAIN : real := 1.0; MODE : string := "plain";
    FACTOR : integer := integer(GAIN * 8.0) * boolean'pos(MODE = "twice ""over""")
  );
  port (
    pclk, presetn, psel, penable, pwrite, x_valid : in std_logic;
    paddr : in unsigned(3 downto 0); pwdata : in unsigned(15 downto 0); pstrb : in unsigned(1 downto 0);
    prdata : out unsigned(15 downto 0); pready, y_valid : out std_logic; pslverr : out bit;
    x : in natural range 0 to 7; y : out unsigned(23 downto 0)
  );
end;

architecture rtl of mapper is
  type entries_t is array (0 to 7) of unsigned(7 downto 0);
  impure function loaded return entries_t is
    file source : text open read_mode is TABLE;
    variable row : line;
    variable entries : entries_t;
  begin
    for n in entries'range loop
      readline(source, row);
      hread(row, entries(n));
    end loop;
    return entries;
  end;
  constant ENTRIES : entries_t := loaded;
  signal registers : unsigned(31 downto 0);
begin
  prdata <= registers(31 downto 16) when paddr(1) else registers(15 downto 0);

  process (pclk)
    variable at : natural;
  begin
    if rising_edge(pclk) then
      pready <= psel and penable and not pready;
      for n in 0 to 1 loop
        at := 16 * to_integer(paddr(1 downto 1)) + 8 * n;
        if psel and pready and pwrite and pstrb(n) then
          registers(at + 7 downto at) <= pwdata(8 * n + 7 downto 8 * n);
        end if;
      end loop;
      y_valid <= x_valid;
      y <= (ENTRIES(x) and registers(7 downto 0)) * to_unsigned(FACTOR, 16) + registers(31 downto 8);
      if not presetn then pready <= '0'; y_valid <= '0'; registers <= x"000000ff"; end if;
    end if;
  end process;
end;
