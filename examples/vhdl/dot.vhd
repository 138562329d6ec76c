-- The dot product of each packet with the weights, shifted down and saturated to a sample.
-- A packet has at most 16 beats. The settings must not change while one is in flight.
library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;
use work.dot_pkg.all;

entity dot is
  generic (LANES : positive := 4);
  port (
    clk           : in  std_logic;
    rst           : in  std_logic;
    weights       : in  samples_t(0 to LANES - 1);
    shift         : in  natural range 0 to 12;
    relu          : in  boolean;
    s_axis_tvalid : in  std_logic;
    s_axis_tready : out std_logic;
    s_axis_tdata  : in  std_logic_vector(8 * LANES - 1 downto 0);
    s_axis_tlast  : in  std_logic;
    m_axis_tvalid : out std_logic;
    m_axis_tready : in  std_logic;
    m_axis_tdata  : out sample_t
  );
end entity;

architecture rtl of dot is
  signal total : signed(21 downto 0);
begin
  assert LANES <= 4 report "the total is too narrow for more lanes" severity failure;

  s_axis_tready <= m_axis_tready or not m_axis_tvalid;

  process (clk)
    variable sum, scaled : signed(total'range);
  begin
    if rising_edge(clk) then
      sum := total;
      for n in weights'range loop
        sum := sum + signed(s_axis_tdata(8 * n + 7 downto 8 * n)) * weights(n);
      end loop;
      scaled := shift_right(sum, shift);

      if s_axis_tready then
        m_axis_tvalid <= s_axis_tvalid and s_axis_tlast;
        if relu and scaled < 0 then
          m_axis_tdata <= x"00";
        elsif scaled < -128 then
          m_axis_tdata <= x"80";
        elsif scaled > 127 then
          m_axis_tdata <= x"7f";
        else
          m_axis_tdata <= scaled(7 downto 0);
        end if;
        if s_axis_tvalid then
          total <= (others => '0') when s_axis_tlast else sum;
        end if;
      end if;

      if rst then
        m_axis_tvalid <= '0';
        total <= (others => '0');
      end if;
    end if;
  end process;
end architecture;
